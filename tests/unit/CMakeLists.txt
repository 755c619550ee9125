falx_add_test_programs(falx_runtime)

foreach(call malloc calloc realloc reallocarray aligned_alloc)
  target_link_options(unit_allocation PRIVATE LINKER:--wrap=${call})
endforeach()
