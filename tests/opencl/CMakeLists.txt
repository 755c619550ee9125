find_package(OpenCL REQUIRED)

# It is called through the loader with more arguments than were passed, so it is not sanitized.
add_library(falx_test_icd SHARED icd/icd.c)
target_compile_options(falx_test_icd PRIVATE -fno-sanitize=all)
set_target_properties(falx_test_icd PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                      ${PROJECT_BINARY_DIR}/tests/icd)

foreach(name commands interop faults trace)
  add_executable(opencl_${name} ${name}.c)
  target_link_libraries(opencl_${name} PRIVATE falx_test_support falx)
  add_dependencies(opencl_${name} falx_test_icd)
endforeach()
target_link_libraries(opencl_interop PRIVATE OpenCL::OpenCL)
target_link_libraries(opencl_trace PRIVATE trace_support OpenCL::OpenCL)
target_link_libraries(opencl_faults PRIVATE falx_test_icd falx_base)

set(broken ${CMAKE_CURRENT_BINARY_DIR}/broken)
file(WRITE ${broken}/libOpenCL.so.1 "")
target_compile_definitions(opencl_faults PRIVATE BROKEN_LOADER_FOLDER="${broken}")

# Runs a test program on the OpenCL drivers that are installed, or on icd/ if PRETEND is given.
# PoCL would compile a kernel again for each size of work-group.
function(add_opencl_test program)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PRETEND;AS" "SET")
  string(JOIN _ name ${program} on_opencl ${arg_PRETEND} ${arg_AS})
  string(REPLACE , _ name ${name})
  if(arg_PRETEND)
    list(APPEND arg_SET OCL_ICD_VENDORS=$<TARGET_FILE:falx_test_icd> TEST_ICD=${arg_PRETEND})
  endif()
  falx_add_test(${name} ${CMAKE_COMMAND} -E env ONEAPI_DEVICE_SELECTOR=opencl:*
                POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache/pocl
                POCL_WORK_GROUP_SPECIALIZATION=0
                LSAN_OPTIONS=suppressions=opencl/leaks.supp:print_suppressions=0
                ${arg_SET} $<TARGET_FILE:${program}>)
  # Variants of a program build the same sources, so they take turns at PoCL's cache.
  set_tests_properties(${name} PROPERTIES RESOURCE_LOCK pocl_${program})
endfunction()

file(GLOB programs CONFIGURE_DEPENDS ../conformance/*.c)
list(TRANSFORM programs REPLACE ".*/(.*)\\.c" "conformance_\\1")
foreach(program ${programs} opencl_commands opencl_interop)
  add_opencl_test(${program})
  add_opencl_test(${program} PRETEND gpu,coarse)
  add_opencl_test(${program} PRETEND gpu,buffers)
  if(program MATCHES "^conformance_" AND NOT program MATCHES "_graph")
    add_opencl_test(${program} AS through_graph SET FALX_TEST_THROUGH_GRAPH=1)
  endif()
endforeach()

add_opencl_test(opencl_trace)
add_opencl_test(trace_commands)
add_opencl_test(trace_kernels)

# It starts a process for each call of discovery, and ThreadSanitizer would linger in every one.
foreach(pretence gpu,coarse gpu,buffers)
  add_opencl_test(opencl_faults PRETEND ${pretence} SET TSAN_OPTIONS=atexit_sleep_ms=0)
endforeach()
add_opencl_test(conformance_buffer_model AS and_cpu SET ONEAPI_DEVICE_SELECTOR=!cuda:*)
add_opencl_test(conformance_buffer_model PRETEND gpu AS two_devices
                SET "POCL_DEVICES=pthread pthread")
