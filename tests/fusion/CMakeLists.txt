file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(fusion_support STATIC ${sources})
target_link_libraries(fusion_support PUBLIC falx_test_support falx)
falx_add_test_programs(fusion_support ipc_support)

# Without a GPU, this still checks what is fused for one, and that its PTX can be written.
add_dependencies(fusion_legality cuda_stand_in)
add_stand_in_test(fusion_legality)
add_stand_in_test(fusion_legality HOPPER)
add_stand_in_test(fusion_legality HOPPER CRAMPED)

if(ONEAPI_ROOT)
  add_sycl_program(fusion_sycl_program sycl.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fusion_sycl -O2
                   -Xarch_host -O0)
  falx_add_test_scripts()
endif()
