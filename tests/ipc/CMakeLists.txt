# An object library, so that the peer's scenario registers itself in every program.
add_library(ipc_support OBJECT support/peer.c support/traces.c)
target_include_directories(ipc_support PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ipc_support PUBLIC falx_test_support falx falx_base)

falx_add_test_programs(ipc_support)
foreach(name memory signals faults graphs)
  add_stand_in_test(ipc_${name})
endforeach()
