add_library(spirv_support STATIC support/modules.c)
target_link_libraries(spirv_support PUBLIC falx_test_support falx falx_base)

falx_add_test_programs(spirv_support)
target_link_libraries(spirv_mutation PRIVATE falx_stages)
