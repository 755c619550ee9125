# find_package(falx) gives the target falx::falx.
if(NOT TARGET falx::falx)
  get_filename_component(falx_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(falx::falx SHARED IMPORTED)
  set_target_properties(falx::falx PROPERTIES
                        IMPORTED_LOCATION "${falx_prefix}/lib/libfalx.so"
                        INTERFACE_INCLUDE_DIRECTORIES "${falx_prefix}/include")
  unset(falx_prefix)
endif()
