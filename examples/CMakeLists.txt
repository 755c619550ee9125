# Each example finds its kernels beside itself, in this folder.
set(folder ${PROJECT_BINARY_DIR}/examples)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${folder})

add_executable(first first.c)
target_link_libraries(first PRIVATE falx)

add_library(example_support STATIC example.c)
target_include_directories(example_support PUBLIC .)
target_link_libraries(example_support PUBLIC falx m)

# The benchmarks solve the same problem.
add_library(poisson_problem STATIC poisson/problem.c)
target_include_directories(poisson_problem PUBLIC poisson)
target_link_libraries(poisson_problem PUBLIC m)

# The solver is also `falx demo`, which is installed.
add_library(poisson_solver OBJECT poisson/poisson.c poisson/field.c)
target_link_libraries(poisson_solver PUBLIC example_support poisson_problem)
function(add_solver target place)
  add_executable(${target})
  target_link_libraries(${target} PRIVATE poisson_solver)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME poisson RUNTIME_OUTPUT_DIRECTORY ${place})
  foreach(file poisson.cl grid.h)
    configure_file(poisson/${file} ${place}/${file} COPYONLY)
  endforeach()
endfunction()
add_solver(poisson ${folder})
add_solver(falx_demo ${FALX_PRIVATE_DIR}/demo)

add_executable(link link/link.c ${folder}/quadrature.spv)
target_link_libraries(link PRIVATE example_support)
add_custom_command(
  OUTPUT ${folder}/quadrature.spv
  COMMAND ${CMAKE_COMMAND} -E env FALX_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
          $<TARGET_FILE:falx_cli> compile -c --target spirv quadrature.cl -o ${folder}/quadrature.spv
  DEPENDS link/quadrature.cl falx_cli falx_compiler
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/link
  VERBATIM)

falx_add_test(example_first first)
set_tests_properties(example_first PROPERTIES PASS_REGULAR_EXPRESSION "^[a-z_]+:[0-9]+ says 42\n$")
falx_add_test(example_poisson poisson 256)
falx_add_test(example_link link)

# Debian's Python, which has its NumPy, cannot load a sanitized library.
if(NOT FALX_SANITIZE)
  falx_add_test(example_python /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/python/axpy.py)
  set_property(TEST example_python PROPERTY ENVIRONMENT_MODIFICATION
               LD_LIBRARY_PATH=path_list_prepend:${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()

find_package(CUDAToolkit QUIET)
if(TARGET CUDA::cublas)
  add_executable(cublas cublas.c)
  target_link_libraries(cublas PRIVATE falx CUDA::cublas m)
  falx_add_test(example_cublas cublas)
  set_tests_properties(example_cublas PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(ONEAPI_ROOT)
  add_sycl_program(example_sycl sycl.cpp ${folder}/sycl)
  falx_add_test(example_sycl falx_cli exec ${folder}/sycl)
  # To libsycl, the tests' "!opencl:*" would hide all of falx's devices.
  set_tests_properties(example_sycl PROPERTIES ENVIRONMENT_MODIFICATION ONEAPI_DEVICE_SELECTOR=unset:)
endif()

add_subdirectory(sharing)
