find_library(JANSSON jansson REQUIRED)

# The benchmarks' driver speaks as the command does.
add_library(falx_cli_support STATIC cli.c)
target_include_directories(falx_cli_support PUBLIC .)
target_link_libraries(falx_cli_support PUBLIC falx ${JANSSON})

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/cli\\.c$")
add_executable(falx_cli ${sources})
target_link_libraries(falx_cli PRIVATE falx_cli_support)
set_target_properties(falx_cli PROPERTIES OUTPUT_NAME falx)
