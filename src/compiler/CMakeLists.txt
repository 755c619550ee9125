find_program(FALX_LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(what includedir libdir)
  execute_process(COMMAND ${FALX_LLVM_CONFIG} --${what} OUTPUT_VARIABLE llvm_${what}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
# The system's folders come first, so that an install needs no run path into a development package.
find_library(FALX_LIBLLVM LLVM-22 PATHS ${llvm_libdir} REQUIRED)

# The library and the compiler both speak the protocol.
add_library(falx_protocol STATIC protocol.c sketch.c)
target_link_libraries(falx_protocol PUBLIC falx_base)
target_link_libraries(falx_runtime PUBLIC falx_protocol)

# The library tells compilers apart by their build ids.
add_link_options(LINKER:--build-id)

# The compiler is an executable and a module that it loads: see entry.h.
set(common_sources containers.c options.c tool.c)
add_library(falx_compiler_common STATIC ${common_sources})
target_include_directories(falx_compiler_common SYSTEM PUBLIC ${llvm_includedir})
target_link_libraries(falx_compiler_common PUBLIC falx_protocol)
# stb_ds's hash shifts bytes into an int's sign.
set_property(SOURCE containers.c PROPERTY COMPILE_OPTIONS -fno-sanitize=shift)

file(GLOB front_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} front/*.c)
add_executable(falx_compiler ${front_sources})
target_link_libraries(falx_compiler PRIVATE falx_compiler_common)

# Tests and fuzzers can link these objects directly.
file(GLOB_RECURSE stage_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM stage_sources protocol.c sketch.c ${common_sources} ${front_sources})
add_library(falx_stages OBJECT ${stage_sources})
target_link_libraries(falx_stages PUBLIC falx_compiler_common ${FALX_LIBLLVM} m)
add_library(falx_stages_module MODULE)
target_link_libraries(falx_stages_module PRIVATE falx_stages)

set_target_properties(falx_compiler PROPERTIES OUTPUT_NAME falx-compiler)
set_target_properties(falx_stages_module PROPERTIES OUTPUT_NAME falx-stages PREFIX "")
set_target_properties(falx_compiler falx_stages_module PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${FALX_PRIVATE_DIR}
                      LIBRARY_OUTPUT_DIRECTORY ${FALX_PRIVATE_DIR})
add_dependencies(falx_compiler falx_stages_module)
add_dependencies(falx falx_compiler)

include(builtins/builtins.cmake OPTIONAL)
include(spirv/spirv.cmake OPTIONAL)
