set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
find_library(CMOCKA cmocka REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(falx_test_support STATIC ${support_sources})
target_include_directories(falx_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(falx_test_support PUBLIC ${CMOCKA} m)
string(COMPARE NOTEQUAL "${FALX_SANITIZE}" "" sanitized)
target_compile_definitions(falx_test_support PUBLIC TEST_SANITIZED=${sanitized})

# Registers a test command. Tests run in this folder and share a cache inside the build tree.
# OpenCL's drivers compile slowly, so only the tests that opencl/ lists meet them.
function(falx_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT
                       "FALX_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;ONEAPI_DEVICE_SELECTOR=!opencl:*")
endfunction()

# Makes a test program of each C file in the current folder, linked with the given libraries.
function(falx_add_test_programs)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  foreach(source ${sources})
    cmake_path(GET source STEM stem)
    add_executable(${folder}_${stem} ${source})
    target_link_libraries(${folder}_${stem} PRIVATE falx_test_support ${ARGN})
    falx_add_test(${folder}_${stem} ${folder}_${stem})
  endforeach()
endfunction()

# Makes a test of each bats file in the current folder. Without bats they fail, and all else builds.
function(falx_add_test_scripts)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB suites CONFIGURE_DEPENDS *.bats)
  foreach(suite ${suites})
    cmake_path(GET suite STEM stem)
    falx_add_test(${folder}_${stem} ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR}
                  CC=${CMAKE_C_COMPILER} CFLAGS=$<${sanitized}:-fsanitize=${FALX_SANITIZE}>
                  bats --print-output-on-failure ${suite})
  endforeach()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
