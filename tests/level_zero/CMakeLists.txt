find_library(FALX_ZE_LOADER ze_loader REQUIRED)
set(FALX_NEWER_ZE_LOADER "" CACHE PATH "A folder with a Level Zero loader of version 1.32 or later")

# The driver takes what it needs of the library for itself, and lies beside it to find the compiler.
add_library(falx_runtime_archive STATIC $<TARGET_OBJECTS:falx_runtime>)
target_link_libraries(falx_runtime_archive PUBLIC falx_protocol falx_base m)
file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.c)
add_library(ze_test_driver SHARED ${driver_sources})
target_include_directories(ze_test_driver PRIVATE ..)
target_link_libraries(ze_test_driver PRIVATE falx_runtime_archive)
target_link_options(ze_test_driver PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map)

# Debian's loader knows no in-order flag, so its check of parameters refuses a newer driver's lists.
set(any_driver ZE_ENABLE_ALT_DRIVERS=set:$<TARGET_FILE:ze_test_driver>
    ZE_ENABLE_VALIDATION_LAYER=set:1 ZE_ENABLE_HANDLE_LIFETIME=set:1)
set(oldest TEST_DRIVER_VERSION=set:1.2 TEST_DRIVER_NO_IMPORT=set:1 TEST_DRIVER_NO_PEERS=set:1
    FALX_TEST_IMPORT_REFUSED=set:1 ZE_ENABLE_PARAMETER_VALIDATION=set:1)
set(middle TEST_DRIVER_NO_CAPTURE=set:1 TEST_DRIVER_NO_MUTABLE=set:1
    ZE_ENABLE_PARAMETER_VALIDATION=set:1)
set(importing TEST_DRIVER_VERSION=set:1.3 ZE_ENABLE_PARAMETER_VALIDATION=set:1)
set(newest "")
if(FALX_NEWER_ZE_LOADER)
  # Its check of lifetimes takes every immediate list for a closed one.
  set(newest LD_LIBRARY_PATH=path_list_prepend:${FALX_NEWER_ZE_LOADER}
      ZE_ENABLE_PARAMETER_VALIDATION=set:1 ZE_ENABLE_HANDLE_LIFETIME=unset:)
endif()

# Runs a test program on a discrete and the integrated GPU of the driver, in a configuration above.
# Further arguments are more settings, and may replace the selector.
function(add_driver_test program configuration)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" SUFFIX "")
  set(name ${program}${arg_SUFFIX}_on_level_zero_${configuration})
  falx_add_test(${name} ${program})
  set_tests_properties(${name} PROPERTIES LABELS level_zero)
  set_property(TEST ${name} PROPERTY ENVIRONMENT_MODIFICATION ${any_driver} ${${configuration}}
               ONEAPI_DEVICE_SELECTOR=set:level_zero:0,1 ${arg_UNPARSED_ARGUMENTS})
endfunction()

file(GLOB suite RELATIVE ${PROJECT_SOURCE_DIR}/tests/conformance CONFIGURE_DEPENDS
     ../conformance/*.c)
list(TRANSFORM suite REPLACE "(.*)\\.c" "conformance_\\1")
foreach(configuration oldest newest)
  foreach(program ${suite})
    add_driver_test(${program} ${configuration})
  endforeach()
  foreach(name launch copy)
    add_driver_test(conformance_${name} ${configuration} SUFFIX _through_graph
                    FALX_TEST_THROUGH_GRAPH=set:1)
  endforeach()
  foreach(name memory signals faults graphs)
    add_driver_test(ipc_${name} ${configuration} TEST_DRIVER_NO_PIDFD=set:1
                    ONEAPI_DEVICE_SELECTOR=set:level_zero:0)
  endforeach()
endforeach()
add_driver_test(conformance_buffer_storage importing)
add_driver_test(conformance_graph_update middle)
foreach(name binaries kernels linking states variables)
  add_driver_test(programs_${name} newest ONEAPI_DEVICE_SELECTOR=set:level_zero:0)
endforeach()
add_driver_test(language_printf newest ONEAPI_DEVICE_SELECTOR=set:level_zero:0)

foreach(name commands interop faults strictness across)
  add_executable(level_zero_${name} ${name}.c)
  target_link_libraries(level_zero_${name} PRIVATE falx_test_support falx)
  target_compile_definitions(level_zero_${name} PRIVATE TEST_DRIVER="$<TARGET_FILE:ze_test_driver>")
  add_dependencies(level_zero_${name} ze_test_driver)
endforeach()
target_link_libraries(level_zero_interop PRIVATE ${FALX_ZE_LOADER})
target_link_libraries(level_zero_strictness PRIVATE ${FALX_ZE_LOADER})

set(broken ${CMAKE_CURRENT_BINARY_DIR}/broken)
file(WRITE ${broken}/libze_loader.so.1 "")
target_compile_definitions(level_zero_faults PRIVATE BROKEN_LOADER_FOLDER="${broken}")

foreach(configuration oldest newest)
  add_driver_test(level_zero_commands ${configuration})
  add_driver_test(level_zero_interop ${configuration})
  add_driver_test(level_zero_faults ${configuration}
                  ONEAPI_DEVICE_SELECTOR=set:!opencl:*)
endforeach()
foreach(name commands kernels)
  add_driver_test(trace_${name} newest ONEAPI_DEVICE_SELECTOR=set:level_zero:0)
endforeach()
add_driver_test(level_zero_strictness newest ONEAPI_DEVICE_SELECTOR=set:level_zero:0)

add_driver_test(level_zero_across newest ONEAPI_DEVICE_SELECTOR=unset: TEST_DRIVER_GPUS=set:2
                LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cuda_stand_in>
                OCL_ICD_VENDORS=set:$<TARGET_FILE:falx_test_icd> TEST_ICD=set:mixed
                "POCL_DEVICES=set:pthread pthread"
                POCL_CACHE_DIR=set:${PROJECT_BINARY_DIR}/test-cache/pocl
                LSAN_OPTIONS=set:suppressions=opencl/leaks.supp:print_suppressions=0)
add_dependencies(level_zero_across cuda_stand_in falx_test_icd)
