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

file(GLOB sources CONFIGURE_DEPENDS worker/*.c)
add_library(bench_worker STATIC ${sources})
target_link_libraries(bench_worker PUBLIC poisson_problem)

function(add_side name)
  add_executable(side-${name} sides/${name}.c)
  target_link_libraries(side-${name} PRIVATE bench_worker ${ARGN})
  add_dependencies(bench_driver side-${name})
endfunction()

add_side(falx falx)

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
  add_custom_command(
    OUTPUT kernels.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -O3 -arch=all-major -Xcompiler=-fPIC -I${poisson} -c
            ${CMAKE_CURRENT_SOURCE_DIR}/kernels/kernels.cu -o kernels.o
    DEPENDS kernels/kernels.cu kernels/churn.h ${poisson}/grid.h
    VERBATIM)
  add_side(cuda CUDA::cudart_static stdc++)
  target_sources(side-cuda PRIVATE kernels.o)
endif()

if(ONEAPI_ROOT)
  add_sycl_program(bench_sycl sides/sycl.cpp ${folder}/side-sycl -O2 -I${CMAKE_CURRENT_SOURCE_DIR})
  add_dependencies(bench_driver bench_sycl falx_door)
  file(CREATE_LINK ${ONEAPI_ROOT}/etc/OpenCL/vendors ${PROJECT_BINARY_DIR}/sycl-vendors SYMBOLIC)
endif()

add_subdirectory(math)
