falx_add_test_scripts()
if(ONEAPI_ROOT)
  add_subdirectory(sycl)
endif()
