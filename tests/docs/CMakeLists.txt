# The samples are built when the test runs, so that no edit of a page can break the build.
if(NOT FALX_SANITIZE)
  falx_add_test(docs ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER}
                python3 ${CMAKE_CURRENT_SOURCE_DIR}/manual.py Manual)
endif()
