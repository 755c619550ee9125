# `falx bench` runs the driver, which finds the workers and their kernels beside itself.
set(folder ${FALX_PRIVATE_DIR}/bench)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${folder})
set(poisson ${PROJECT_SOURCE_DIR}/examples/poisson)
include_directories(.)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cl kernels/*.h)
foreach(file ${kernels} ${poisson}/poisson.cl ${poisson}/grid.h)
  cmake_path(GET file FILENAME name)
  configure_file(${file} ${folder}/${name} COPYONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS driver/*.c)
add_executable(bench_driver ${sources})
target_link_libraries(bench_driver PRIVATE falx_cli_support m)
set_target_properties(bench_driver PROPERTIES OUTPUT_NAME driver)

file(GLOB sources CONFIGURE_DEPENDS worker/*.c workloads/*.c)
add_library(bench_worker STATIC ${sources})
target_link_libraries(bench_worker PUBLIC poisson_problem m)

function(add_side name)
  add_executable(side-${name} sides/${name}.c)
  target_link_libraries(side-${name} PRIVATE bench_worker ${ARGN})
  add_dependencies(bench_driver side-${name})
endfunction()

add_side(falx falx)
add_side(tuned pthread)

foreach(name falx pipe)
  add_executable(sharing-${name} sharing/main.c sharing/${name}.c)
  add_dependencies(bench_driver sharing-${name})
endforeach()
target_link_libraries(sharing-falx PRIVATE falx)

find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_side(opencl OpenCL::OpenCL)
endif()

# The runtime is linked statically, so this side runs wherever there is a driver.
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND NOT FALX_SANITIZE)
  foreach(name kernels workloads)
    add_custom_command(
      OUTPUT ${name}.o
      COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} -O3 -arch=all-major
              -Xcompiler=-fPIC -I${poisson} -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${name}.cu -o ${name}.o
      DEPENDS kernels/${name}.cu ${kernels} ${poisson}/grid.h
      VERBATIM)
  endforeach()
  add_side(cuda CUDA::cudart_static stdc++)
  target_sources(side-cuda PRIVATE kernels.o workloads.o)
endif()

if(ONEAPI_ROOT)
  add_sycl_program(bench_sycl sides/sycl.cpp ${folder}/side-sycl -O2 -I${CMAKE_CURRENT_SOURCE_DIR})

  # A program of one workload would hold only that one's kernels, so each kernel is an image.
  set(icpx ${ONEAPI_ROOT}/bin/icpx -fsycl -fsycl-device-code-split=per_kernel -O2)
  add_custom_command(
    OUTPUT sycl_workloads.o
    COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${icpx} -I${CMAKE_CURRENT_SOURCE_DIR} -c
            ${CMAKE_CURRENT_SOURCE_DIR}/sides/sycl_workloads.cpp -o sycl_workloads.o
    DEPENDS sides/sycl_workloads.cpp side.h ${kernels}
    VERBATIM)
  add_custom_command(
    OUTPUT ${folder}/side-sycl-workloads
    COMMAND ${icpx} sycl_workloads.o $<TARGET_FILE:bench_worker> $<TARGET_FILE:poisson_problem>
            -Wl,-rpath,${ONEAPI_ROOT}/lib -o ${folder}/side-sycl-workloads
    DEPENDS sycl_workloads.o bench_worker poisson_problem
    VERBATIM)
  add_custom_target(bench_sycl_workloads ALL DEPENDS ${folder}/side-sycl-workloads)
  add_dependencies(bench_driver bench_sycl falx_door)
  file(CREATE_LINK ${ONEAPI_ROOT}/etc/OpenCL/vendors ${PROJECT_BINARY_DIR}/sycl-vendors SYMBOLIC)
endif()

add_subdirectory(math)
