# The Debian package, for `make package`.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The falx project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Queues, unified memory, buffers and command graphs for kernels in OpenCL C or
SPIR-V, on the CPU and on CUDA, Level Zero and OpenCL devices. The package has
the library, its headers, its compiler and the falx command.")

# dpkg-shlibdeps finds what is linked. It cannot see what the compiler starts, what kernels link,
# or the loaders that back ends open.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "binutils, clang-22, libsleef3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcuda1, libze1, opencl-icd")

# CPack's own shlibs file would offer the door as the system's libur_loader.
file(CONFIGURE OUTPUT debian/shlibs
     CONTENT "libfalx ${PROJECT_VERSION_MAJOR} falx (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
