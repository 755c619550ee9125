# Compiles library/ to one bitcode file for each kind of target, which link.c embeds.
execute_process(COMMAND ${FALX_LLVM_CONFIG} --bindir OUTPUT_VARIABLE llvm_bindir
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_file(FALX_LIBCLC nvptx64--.bc PATH_SUFFIXES lib/clc share/clc REQUIRED)
set(here ${CMAKE_CURRENT_LIST_DIR})
set(folder ${CMAKE_CURRENT_BINARY_DIR}/bitcode)
file(MAKE_DIRECTORY ${folder})

# libclc's scalar functions, in the dialect: it numbers the constant address space 4, and has C's
# calling convention. They get names of their own, so that the library can choose among them.
add_custom_command(
  OUTPUT ${folder}/libclc.bc
  COMMAND ${llvm_bindir}/llvm-extract -S --recursive --rglob=. ${FALX_LIBCLC} -o libclc.ll
          "--rfunc=^_Z[0-9]+[a-z_0-9]+[fd](P[id])?$"
  COMMAND sed -E -i libclc.ll -e "s/addrspace\\(4\\)/addrspace(2)/g" -e "s/@_Z[0-9]+/@clc_/g"
          -e "s/^define dso_local/& spir_func/" -e "/^(target|!opencl|!llvm)/d"
          -e "s/ \"(target-features|frame-pointer)\"=\"[^\"]*\"//g"
  COMMAND ${llvm_bindir}/llvm-as libclc.ll -o libclc.bc
  DEPENDS ${FALX_LIBCLC}
  WORKING_DIRECTORY ${folder}
  COMMENT "Taking scalar functions from libclc"
  VERBATIM)

set(common work_item groups integer exact rounding geometry print math)
set(fused exponentials logarithms trigonometry)
set(ptx_parts ${common} ${fused} ptx hyperbolic special)
set(avx_parts ${common} ${fused} cpu avx hyperbolic special)
set(sse_parts ${common} cpu sse)

file(GLOB headers ${here}/library/*.h ${here}/print_layout.h)
foreach(part ${common} ${fused} ptx cpu avx sse hyperbolic special)
  add_custom_command(
    OUTPUT ${folder}/part_${part}.bc
    COMMAND ${llvm_bindir}/clang --target=spir64 -cl-std=CL3.0 -O2 -Wall $<$<BOOL:${FALX_WERROR}>:-Werror>
            -cl-fp32-correctly-rounded-divide-sqrt -ffp-contract=off -fno-strict-aliasing
            -fno-vectorize -fno-slp-vectorize -fomit-frame-pointer -cl-no-stdinc
            -Xclang -f$<$<NOT:$<STREQUAL:${part},groups>>:no->convergent-functions
            -emit-llvm -c ${here}/library/${part}.cl -o ${folder}/part_${part}.bc
    DEPENDS ${here}/library/${part}.cl ${headers}
    COMMENT "Compiling the built-ins of ${part}.cl"
    COMMAND_EXPAND_LISTS VERBATIM)
endforeach()

foreach(kind ptx avx sse)
  list(TRANSFORM ${kind}_parts REPLACE ".+" "${folder}/part_\\0.bc")
  add_custom_command(
    OUTPUT ${folder}/${kind}.bc
    COMMAND ${llvm_bindir}/llvm-link ${${kind}_parts} -o ${kind}.bc
    COMMAND ${llvm_bindir}/llvm-link --only-needed --suppress-warnings ${kind}.bc libclc.bc -o ${kind}.bc
    COMMAND ${llvm_bindir}/opt -mtriple=unknown -passes=internalize ${kind}.bc -o ${kind}.bc
    DEPENDS ${${kind}_parts} ${folder}/libclc.bc
    WORKING_DIRECTORY ${folder}
    COMMENT "Linking the built-ins for ${kind}"
    VERBATIM)
  set_property(SOURCE ${here}/link.c APPEND PROPERTY OBJECT_DEPENDS ${folder}/${kind}.bc)
endforeach()
set_property(SOURCE ${here}/link.c PROPERTY COMPILE_DEFINITIONS BITCODE_FOLDER="${folder}")
