set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
add_executable(bench_math math.c)
target_link_libraries(bench_math PRIVATE falx m)
falx_add_test(bench_math bench_math)
