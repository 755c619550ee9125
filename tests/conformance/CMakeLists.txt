# With FALX_TEST_THROUGH_GRAPH set, each of these commands becomes a graph that is replayed.
add_library(falx_through_graph OBJECT routes/through_graph.c)
target_link_libraries(falx_through_graph PUBLIC falx)
foreach(call launch copy copy_strided fill fill_strided buffer_read buffer_write buffer_fill prefetch
             advise host_task)
  target_link_options(falx_through_graph INTERFACE LINKER:--wrap=falx_${call})
endforeach()

falx_add_test_programs(falx_through_graph)

file(GLOB programs RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER programs EXCLUDE REGEX "^graph")
list(TRANSFORM programs REPLACE "(.*)\\.c" "conformance_\\1")
foreach(program ${programs})
  falx_add_test(${program}_through_graph env FALX_TEST_THROUGH_GRAPH=1 $<TARGET_FILE:${program}>)
endforeach()
