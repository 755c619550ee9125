cmake_minimum_required(VERSION 3.25)

file(STRINGS include/falx/falx.h version_line REGEX "define FALX_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(falx VERSION ${version} DESCRIPTION "the SYCL runtime model as one C library" LANGUAGES C)

option(FALX_WERROR "Treat warnings as errors" OFF)
option(FALX_EXTRAS "Build the tests, examples, benchmarks and man page" ${PROJECT_IS_TOP_LEVEL})
set(FALX_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")
set(ONEAPI_ROOT "$ENV{ONEAPI_ROOT}" CACHE PATH "DPC++, for which to build a SYCL door")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an install, and works wherever it is moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(FALX_PRIVATE_DIR ${PROJECT_BINARY_DIR}/lib/falx)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wno-overlength-strings $<$<BOOL:${FALX_WERROR}>:-Werror>
                    -Wno-missing-field-initializers)
if(FALX_SANITIZE)
  add_compile_options(-fsanitize=${FALX_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FALX_SANITIZE})
  add_compile_definitions(FALX_SANITIZED)
endif()

include(cmake/sycl.cmake)
add_subdirectory(src)
if(FALX_EXTRAS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
include(cmake/install.cmake)
