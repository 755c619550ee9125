# An install has the shape of the build tree, and names no absolute path, so it can be moved.
include(CMakePackageConfigHelpers)

set_target_properties(falx_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS falx_cli RUNTIME DESTINATION bin)
install(TARGETS falx EXPORT falx LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/falx DESTINATION include)

# Permissions do not follow the builder's umask. The benchmarks' SYCL programs are tied to the DPC++
# that built them.
set(readable OWNER_WRITE OWNER_READ GROUP_READ WORLD_READ)
install(DIRECTORY ${FALX_PRIVATE_DIR} DESTINATION lib
        FILE_PERMISSIONS ${readable} OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE
        REGEX "\\.[a-z0-9]+$" PERMISSIONS ${readable}
        REGEX "/falx/bench/[^/]*sycl[^/]*$" EXCLUDE)

configure_file(cmake/falx.pc.in falx.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/falx.pc DESTINATION lib/pkgconfig)

install(EXPORT falx FILE falx-config.cmake NAMESPACE falx:: DESTINATION lib/cmake/falx)
write_basic_package_version_file(falx-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/falx-config-version.cmake DESTINATION lib/cmake/falx)

# All that is installed, which leaves out the tests and the examples.
add_custom_target(falx_product)
foreach(target falx_cli falx_door falx_demo bench_driver)
  if(TARGET ${target})
    add_dependencies(falx_product ${target})
  endif()
endforeach()

if(NOT FALX_EXTRAS)
  return()
endif()

install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/falx)
install(DIRECTORY docs examples DESTINATION share/doc/falx PATTERN CMakeLists.txt EXCLUDE
        PATTERN __pycache__ EXCLUDE)

# The man page is docs/command.md, with the headings that man expects in place of its title.
find_program(FALX_LOWDOWN lowdown REQUIRED)
add_custom_command(
  OUTPUT falx.1.gz
  COMMAND sed -E -e "1c # NAME\\nfalx - ${PROJECT_DESCRIPTION}\\n\\n# DESCRIPTION"
          -e "s/^## (.*)/# \\U\\1/" -e "s/\\[([^]]*)\\]\\([^)]*\\)/\\1/g"
          ${PROJECT_SOURCE_DIR}/docs/command.md
          | ${FALX_LOWDOWN} -s -Tman --out-no-smarty -M title=FALX -M section=1
          -M "source=falx ${PROJECT_VERSION}" | gzip -9n > falx.1.gz
  DEPENDS docs/command.md
  VERBATIM)
add_custom_target(falx_man_page ALL DEPENDS falx.1.gz)
add_dependencies(falx_product falx_man_page)
install(FILES ${PROJECT_BINARY_DIR}/falx.1.gz DESTINATION share/man/man1)

include(cmake/package.cmake)
