# A user's project, which builds the demo against an install, or against the repository at FALX_URL.
cmake_minimum_required(VERSION 3.25)
project(user C)

if(FALX_URL)
  include(FetchContent)
  FetchContent_Declare(falx GIT_REPOSITORY ${FALX_URL} GIT_TAG ${FALX_COMMIT})
  FetchContent_MakeAvailable(falx)
else()
  find_package(falx 0.1 REQUIRED)
endif()

set(examples ${PROJECT_SOURCE_DIR}/../../../examples)
file(GLOB sources ${examples}/poisson/*.c)
add_executable(poisson ${sources} ${examples}/example.c)
target_include_directories(poisson PRIVATE ${examples})
target_link_libraries(poisson PRIVATE falx::falx)
target_link_libraries(poisson PRIVATE m)
file(COPY ${examples}/poisson/ DESTINATION . FILES_MATCHING REGEX "\\.(cl|h)$")
