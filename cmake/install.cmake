# An install has the shape of the build tree, and names no absolute path, so it can be moved.
include(CMakePackageConfigHelpers)

add_library(falx::falx ALIAS falx)
set_target_properties(falx_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

install(TARGETS falx falx_cli RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/falx DESTINATION include)
install(DIRECTORY ${FALX_PRIVATE_DIR} DESTINATION lib USE_SOURCE_PERMISSIONS)

configure_file(${CMAKE_CURRENT_LIST_DIR}/falx.pc.in falx.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/falx.pc DESTINATION lib/pkgconfig)

write_basic_package_version_file(falx-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/falx-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/falx-config-version.cmake DESTINATION lib/cmake/falx)
