if(NOT ONEAPI_ROOT)
  return()
endif()

falx_add_test_programs(falx_door falx)
target_include_directories(sycl_arguments SYSTEM PRIVATE ${ONEAPI_ROOT}/include)

add_sycl_program(sycl_image_scope image_scope.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/image_scope -O0 -g)
falx_add_test(sycl_image_scope falx_cli exec ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/image_scope)

add_sycl_program(sycl_programs features.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/features -O2
                 -Xarch_host -O0 -fsycl-device-code-split=per_kernel)
falx_add_test(sycl_exec ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR}
              ONEAPI_ROOT=${ONEAPI_ROOT} bats --print-output-on-failure sycl/exec.bats)

# To libsycl, falx's devices are OpenCL ones, which the selector of other tests leaves out.
get_property(tests DIRECTORY PROPERTY TESTS)
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT_MODIFICATION ONEAPI_DEVICE_SELECTOR=unset:)
