include(functions.cmake)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_library(stress_support STATIC support/inject.c support/scenes.c support/world.c)
target_include_directories(stress_support PUBLIC ${generated})
target_compile_definitions(stress_support
                           PRIVATE SCENES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/support")
target_link_libraries(stress_support PUBLIC programs_support)
falx_add_test_programs(stress_support)

# A vendor's driver has its own ways with exits, signals and leaks, which are not under test here.
get_directory_property(tests TESTS)
set_property(TEST ${tests} PROPERTY ENVIRONMENT_MODIFICATION ONEAPI_DEVICE_SELECTOR=set:native_cpu:0)

include(faulty/faulty.cmake)

# It calls every function through one type.
target_compile_options(stress_arguments PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
add_dependencies(stress_limits programs_sources spirv_refusals)

add_library(plugin MODULE plugin/plugin.c)
target_link_libraries(plugin PRIVATE stress_support)
set_target_properties(plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                      ${PROJECT_BINARY_DIR}/tests)
add_executable(plugin_host plugin/host.c)
add_dependencies(stress_process plugin plugin_host)

# To libsycl, falx's devices are OpenCL ones.
set(door ONEAPI_DEVICE_SELECTOR=unset: FALX_SYCL_DEVICES=set:native_cpu:0)
set_property(TEST stress_door PROPERTY ENVIRONMENT_MODIFICATION ${door})

add_stand_in_test(stress_arguments)

# A variant of a test. SET has its settings, and ONLY a glob of its cases. `make stress` runs the
# LONG ones, which a plain ctest leaves out.
function(add_variant program variant)
  cmake_parse_arguments(PARSE_ARGV 2 arg LONG ONLY SET)
  if(arg_LONG)
    set(name long_${program}_${variant})
    falx_add_test(${name} stress_${program} ${arg_ONLY} CONFIGURATIONS long)
    set_tests_properties(${name} PROPERTIES TIMEOUT 7200)
    list(APPEND arg_SET FALX_TEST_LONG=set:1)
  else()
    set(name stress_${program}_${variant})
    falx_add_test(${name} stress_${program} ${arg_ONLY})
  endif()
  set_property(TEST ${name} PROPERTY ENVIRONMENT_MODIFICATION ${arg_SET})
endfunction()

set(cpu ONEAPI_DEVICE_SELECTOR=set:native_cpu:0)
set(stand_in ONEAPI_DEVICE_SELECTOR=set:cuda:0
    LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cuda_stand_in>)
set(level_zero ONEAPI_DEVICE_SELECTOR=set:level_zero:0
    ZE_ENABLE_ALT_DRIVERS=set:$<TARGET_FILE:ze_test_driver>)
set(opencl ONEAPI_DEVICE_SELECTOR=set:opencl:0 POCL_WORK_GROUP_SPECIALIZATION=set:0
    POCL_CACHE_DIR=set:${PROJECT_BINARY_DIR}/test-cache/pocl-stress)
set(icd ${opencl} OCL_ICD_VENDORS=set:$<TARGET_FILE:falx_test_icd>)

add_variant(compiler on_cpu LONG SET ${cpu})
add_variant(door on_cpu LONG SET ${door})
add_variant(injection on_level_zero LONG SET ${level_zero})
add_variant(arguments on_level_zero LONG SET ${level_zero})
add_variant(process on_stand_in LONG ONLY *_may_exit_* SET ${stand_in} FALX_TEST_TIMES=set:5)
add_variant(process on_level_zero LONG ONLY *_may_exit_* SET ${level_zero} FALX_TEST_TIMES=set:5)

# Each process takes a tenth of a second to start PoCL, so these have fewer of them.
add_variant(process on_opencl LONG ONLY *_may_exit_* SET ${opencl} FALX_TEST_TIMES=set:2)
foreach(pretence cpu gpu,coarse gpu,buffers)
  string(REPLACE , _ variant on_opencl_${pretence})
  add_variant(injection ${variant} LONG ONLY gen_1_an_application_survives_each_fault
              SET ${icd} TEST_ICD=set:${pretence})
endforeach()
add_variant(injection suite_on_opencl LONG ONLY gen_1_a_call_* SET ${opencl} FALX_TEST_DEPTH=set:2)
if(NOT FALX_SANITIZE)
  add_variant(injection on_opencl ONLY gen_1_an_application_survives_each_fault
              SET ${icd} TEST_ICD=set:gpu,buffers FALX_TEST_DEPTH=set:1)
endif()

add_variant(injection through_graph LONG SET ${cpu} FALX_TEST_THROUGH_GRAPH=set:1
            FALX_TEST_LEAVE_OUT=set:*/conformance_graph_*)
add_variant(injection on_stand_in LONG SET ${stand_in}
            "FALX_TEST_LEAVE_OUT=set:*_@(device|features|general|graph_update|launch)")
foreach(program injection limits process cache soak)
  add_variant(${program} on_cpu LONG SET ${cpu})
endforeach()
