file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(fusion_support STATIC ${sources})
target_link_libraries(fusion_support PUBLIC falx_test_support falx)
falx_add_test_programs(fusion_support ipc_support)
