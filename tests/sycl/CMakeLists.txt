if(NOT TARGET falx_door)
  return()
endif()

find_package(Python3 REQUIRED)

add_library(sycl_stand_in SHARED stand_in/libsycl.c)
set_target_properties(sycl_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Tests that call each door directly.
foreach(release ${ONEAPI_RELEASES})
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  if(release VERSION_GREATER_EQUAL 2026.0)
    list(APPEND sources 2026/sharing.c)
  endif()
  foreach(source ${sources})
    cmake_path(GET source STEM stem)
    add_executable(sycl_${stem}_${release} ${source})
    target_include_directories(sycl_${stem}_${release} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(sycl_${stem}_${release} PRIVATE falx_test_support falx_door_${release} falx
                          $<$<STREQUAL:${stem},sharing>:sycl_stand_in>)
    add_dependencies(stress_door sycl_${stem}_${release})
    falx_add_test(sycl_${stem}_${release} sycl_${stem}_${release})
  endforeach()
  falx_add_test(sycl_tiles_${release} ${CMAKE_COMMAND} -E env FALX_SYCL_DEVICES=level_zero:0
                ZE_ENABLE_ALT_DRIVERS=$<TARGET_FILE:ze_test_driver>
                $<TARGET_FILE:sycl_tour_${release}> *_with_domains_*)
  set(CMAKE_EXPORT_COMPILE_COMMANDS OFF) # the analyser need see them only once
endforeach()
if(NOT ONEAPI_ROOT)
  return()
endif()

add_sycl_program(sycl_image_scope image_scope.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/image_scope -O0 -g)
falx_add_test(sycl_image_scope falx_cli exec ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/image_scope)
add_sycl_program(sycl_one_image one_image.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/one_image -O2
                 -Xarch_host -O0)
falx_add_test(sycl_one_image falx_cli exec ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/one_image)

set(bats bats --print-output-on-failure)
set(run ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR} ONEAPI_ROOT=${ONEAPI_ROOT})
list(GET ONEAPI_RELEASES 0 compiler_release)
falx_add_test(sycl_exec ${run} RELEASE=${compiler_release} ${bats} sycl/exec.bats)

foreach(release ${ONEAPI_RELEASES})
  set(prefix ${ONEAPI_${release}_PREFIX})
  file(GLOB api ${prefix}/include/ur_api.h ${prefix}/include/unified-runtime/ur_api.h)
  falx_add_test(sycl_nulls_${release} ${Python3_EXECUTABLE} sycl/nulls.py
                $<TARGET_FILE:falx_door_${release}> ${api})
  if(release VERSION_LESS compiler_release)
    continue()
  endif()

  string(REPLACE . "" number ${release})
  set(more extensions.cpp check.hpp)
  set(options -O2 -Xarch_host -O0 -fsycl-device-code-split=per_kernel -DONEAPI=${number})
  if(compiler_release STREQUAL 2025.3 AND NOT release STREQUAL 2025.3)
    list(APPEND more repack.cpp)
    list(APPEND options -Wl,--wrap=__sycl_register_lib,--wrap=__sycl_unregister_lib)
  endif()
  add_sycl_program(sycl_features_${release} features.cpp
                   ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/features-${release} ${options}
                   RUNTIME ${prefix} WITH ${more})
  falx_add_test(sycl_features_${release} ${run} RELEASE=${release} PREFIX=${prefix}
                TEST_DRIVER=$<TARGET_FILE:ze_test_driver> ${bats} sycl/features.bats)
endforeach()

# To libsycl, falx's devices are OpenCL ones, which the selector of other tests leaves out.
get_property(tests DIRECTORY PROPERTY TESTS)
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT_MODIFICATION ONEAPI_DEVICE_SELECTOR=unset:)
