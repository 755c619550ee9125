find_program(SPIRV_AS spirv-as REQUIRED)
set(constants ${CMAKE_CURRENT_BINARY_DIR}/constants.spv)
add_custom_command(OUTPUT ${constants} DEPENDS constants.spvasm
                   COMMAND ${SPIRV_AS} --target-env spv1.2 -o ${constants}
                           ${CMAKE_CURRENT_SOURCE_DIR}/constants.spvasm)

add_library(programs_support STATIC support/support.c ${constants})
target_link_libraries(programs_support PUBLIC falx_test_support falx falx_base)

falx_add_test_programs(programs_support)
