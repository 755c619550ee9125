# Every entry point that no other file defines says that it is unsupported.
list(TRANSFORM UR_FUNCTIONS REPLACE ".+"
     "UR_APIEXPORT __typeof__(refuse) \\0 __attribute__((weak, alias(\"refuse\")))")
list(JOIN UR_FUNCTIONS ";\n" aliases)
file(CONFIGURE OUTPUT unsupported.c CONTENT [[
#define UR_APIEXPORT __attribute__((visibility("default")))
static int refuse(void) { return 44; /* UR_RESULT_ERROR_UNSUPPORTED_FEATURE */ }
@aliases@;
]] @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(falx_door SHARED ${sources} ${CMAKE_CURRENT_BINARY_DIR}/unsupported.c)
target_include_directories(falx_door SYSTEM PRIVATE ${ONEAPI_ROOT}/include)
target_compile_options(falx_door PRIVATE -fno-semantic-interposition -fno-plt
                       $<$<C_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)
target_link_libraries(falx_door PRIVATE falx)
target_link_options(falx_door PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(falx_door PROPERTIES OUTPUT_NAME ur_loader SUFFIX .so.0
                      LIBRARY_OUTPUT_DIRECTORY ${FALX_PRIVATE_DIR}/oneapi-2025.3)
