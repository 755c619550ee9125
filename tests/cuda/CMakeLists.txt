option(FALX_REQUIRE_CUDA_TOOLKIT "Fail without the cuda.h and ptxas that some tests need" OFF)
if(FALX_REQUIRE_CUDA_TOOLKIT)
  set(required REQUIRED)
endif()
find_program(FALX_PTXAS ptxas HINTS $ENV{CUDA_PATH}/bin /usr/local/cuda/bin ${required})
cmake_path(GET FALX_PTXAS PARENT_PATH toolkit_bin)
find_path(FALX_CUDA_INCLUDE cuda.h HINTS ${toolkit_bin}/../include
          ${toolkit_bin}/../targets/x86_64-linux/include /usr/local/cuda/include ${required})

file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.c)
add_library(cuda_stand_in SHARED ${stand_in_sources})
target_include_directories(cuda_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/include)
# ThreadSanitizer sees a race when glibc frees the dynamic TLS of a detached thread.
target_compile_options(cuda_stand_in PRIVATE -ftls-model=initial-exec)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stand-in)

function(add_cuda_program name)
  add_executable(cuda_${name} ${name}.c)
  target_include_directories(cuda_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(cuda_${name} PRIVATE falx_test_support falx ${ARGN})
endfunction()

# Runs a test program on the stand-in's two devices, whatever driver is installed.
# Further arguments, such as NO_PEERS, are settings of stand_in/control.h to switch on.
function(add_stand_in_test program)
  string(JOIN _ name ${program} on_stand_in ${ARGN})
  string(TOLOWER ${name} name)
  list(TRANSFORM ARGN REPLACE ".+" "STAND_IN_\\0=set:1")
  falx_add_test(${name} ${program})
  set_property(TEST ${name} PROPERTY ENVIRONMENT_MODIFICATION
               LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cuda_stand_in>
               ONEAPI_DEVICE_SELECTOR=set:cuda:* ${ARGN})
endfunction()

# Runs a test program on the installed driver's devices, and reports a skip if there are none.
function(add_gpu_test program)
  falx_add_test(${program} ${program})
  set_tests_properties(${program} PROPERTIES SKIP_REGULAR_EXPRESSION "^no device to test"
                       ENVIRONMENT_MODIFICATION ONEAPI_DEVICE_SELECTOR=set:cuda:*)
endfunction()

foreach(name driver fences launch launchers peers process rings times)
  add_cuda_program(${name} cuda_stand_in)
  add_stand_in_test(cuda_${name})
endforeach()

foreach(name transfer staging gpu fault)
  add_cuda_program(${name})
  add_gpu_test(cuda_${name})
endforeach()
foreach(name ptx wide)
  add_cuda_program(${name})
  falx_add_test(cuda_${name} cuda_${name})
endforeach()
if(FALX_PTXAS)
  target_compile_definitions(cuda_ptx PRIVATE PTXAS="${FALX_PTXAS}")
  target_compile_definitions(cuda_wide PRIVATE PTXAS="${FALX_PTXAS}")
endif()

# These play an application that uses the driver itself.
foreach(name interop capture)
  add_cuda_program(${name} falx_base)
  target_sources(cuda_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src/backends/cuda/driver.c)
  add_stand_in_test(cuda_${name})
endforeach()
falx_add_test(cuda_interop cuda_interop)
add_gpu_test(cuda_capture)

add_executable(cuda_graph graph.c)
target_link_libraries(cuda_graph PRIVATE falx_test_support falx_runtime)
add_gpu_test(cuda_graph)

add_stand_in_test(cuda_graph)
add_stand_in_test(cuda_peers NO_PEERS)
add_stand_in_test(cuda_transfer)
add_stand_in_test(cuda_staging)
foreach(name queue event usm copy graph_build graph_model graph_record)
  add_stand_in_test(conformance_${name})
endforeach()

foreach(name model order release storage)
  add_stand_in_test(conformance_buffer_${name})
  add_stand_in_test(conformance_buffer_${name} INTEGRATED)
  add_stand_in_test(conformance_buffer_${name} INTEGRATED NO_IMPORT)
  set_property(TEST conformance_buffer_${name}_on_stand_in_integrated_no_import APPEND
               PROPERTY ENVIRONMENT FALX_TEST_IMPORT_REFUSED=1)
endforeach()

if(FALX_CUDA_INCLUDE)
  add_cuda_program(header)
  target_include_directories(cuda_header SYSTEM PRIVATE ${FALX_CUDA_INCLUDE})
  falx_add_test(cuda_header cuda_header)
endif()
