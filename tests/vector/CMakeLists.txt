file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(vector_support STATIC ${sources})
target_link_libraries(vector_support PUBLIC falx_test_support falx)
falx_add_test_programs(vector_support)

# Those ran with the host's best instruction set. Each lower one has code of its own. With so little
# cache to count on, most launches stream their stores.
foreach(isa avx2 sse4.2)
  foreach(program directed forms property traffic)
    falx_add_test(vector_${program}_${isa} ${CMAKE_COMMAND} -E env FALX_CPU_ISA=${isa}
                  FALX_CPU_CACHE_BYTES=1024 $<TARGET_FILE:vector_${program}>)
  endforeach()
endforeach()
falx_add_test(vector_forms_streaming ${CMAKE_COMMAND} -E env FALX_CPU_CACHE_BYTES=1024
              $<TARGET_FILE:vector_forms>)
