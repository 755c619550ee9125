# Turns SPIRV-Headers into two lists for tables.c: the names of instructions, and OpenCL.std.
find_path(FALX_SPIRV_HEADERS spirv/unified1/spirv.h REQUIRED)
set(grammar ${FALX_SPIRV_HEADERS}/spirv/unified1)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(STRINGS ${grammar}/spirv.h lines REGEX "^ +SpvOp[A-Z][A-Za-z0-9_]* = [0-9]+,")
list(TRANSFORM lines REPLACE " +Spv(.*) = (.*)," "{\\2, \"\\1\"},\n")
list(JOIN lines "" text)
file(CONFIGURE OUTPUT ${generated}/spirv_names.inc CONTENT "${text}")

file(READ ${grammar}/extinst.opencl.std.100.grammar.json json)
string(JSON count LENGTH "${json}" instructions)
math(EXPR last "${count} - 1")
set(text "")
foreach(index RANGE ${last})
  string(JSON instruction GET "${json}" instructions ${index})
  string(JSON name GET "${instruction}" opname)
  string(JSON number GET "${instruction}" opcode)
  string(JSON operands LENGTH "${instruction}" operands)
  string(APPEND text "[${number}] = {\"${name}\", ${operands}},\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/opencl_std.inc CONTENT "${text}")

target_include_directories(falx_stages SYSTEM PUBLIC ${FALX_SPIRV_HEADERS} ${generated})
