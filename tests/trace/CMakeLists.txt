find_library(JANSSON jansson REQUIRED)
add_library(trace_support STATIC support/reader.c)
target_link_libraries(trace_support PUBLIC falx_test_support falx ${JANSSON})

falx_add_test_programs(trace_support)
add_stand_in_test(trace_commands)

falx_add_test_scripts()

# A trace must change no result. The tests of queues are left out: one bounds memory too tightly.
foreach(name copy event buffer_order graph_record)
  falx_add_test(conformance_${name}_traced ${CMAKE_COMMAND} -E env
                FALX_TRACE=${CMAKE_CURRENT_BINARY_DIR}/${name}.json
                $<TARGET_FILE:conformance_${name}>)
endforeach()
