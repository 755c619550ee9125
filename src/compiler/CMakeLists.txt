find_program(FALX_LLVM_CONFIG llvm-config-22 REQUIRED)
foreach(what includedir libdir)
  execute_process(COMMAND ${FALX_LLVM_CONFIG} --${what} OUTPUT_VARIABLE llvm_${what}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
find_library(FALX_LLVM LLVM-22 HINTS ${llvm_libdir} REQUIRED)

# The library and the compiler both speak the protocol.
add_library(falx_protocol STATIC protocol.c)
target_link_libraries(falx_protocol PUBLIC falx_base)
target_link_libraries(falx_runtime PUBLIC falx_protocol)

# All but main, so that tests and fuzzers can link the stages directly.
file(GLOB_RECURSE stage_sources CONFIGURE_DEPENDS *.c)
list(FILTER stage_sources EXCLUDE REGEX "/compiler/(main|protocol)\\.c$")
add_library(falx_stages OBJECT ${stage_sources})
target_include_directories(falx_stages SYSTEM PUBLIC ${llvm_includedir})
target_link_libraries(falx_stages PUBLIC falx_protocol ${FALX_LLVM} m)

add_executable(falx_compiler main.c)
target_link_libraries(falx_compiler PRIVATE falx_stages)
set_target_properties(falx_compiler PROPERTIES OUTPUT_NAME falx-compiler
                      RUNTIME_OUTPUT_DIRECTORY ${FALX_PRIVATE_DIR})
# The library tells compilers apart by this.
target_link_options(falx_compiler PRIVATE LINKER:--build-id)
add_dependencies(falx falx_compiler)

include(builtins/builtins.cmake OPTIONAL)
include(spirv/spirv.cmake OPTIONAL)
