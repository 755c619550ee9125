file(GLOB base_sources CONFIGURE_DEPENDS base/*.c)
add_library(falx_base STATIC ${base_sources})
target_include_directories(falx_base PUBLIC ${PROJECT_SOURCE_DIR}/include .)

# The library's code, which unit tests link directly.
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS core/*.c graph/*.c backends/*.c)
add_library(falx_runtime OBJECT ${runtime_sources})
target_link_libraries(falx_runtime PUBLIC falx_base m)
target_compile_options(falx_runtime PRIVATE -fno-semantic-interposition -mtls-dialect=gnu2)

# gcc would clear small structs with `rep stos`, which takes longer than the rest of a submission.
target_compile_options(falx_runtime PRIVATE $<$<C_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)

set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_library(falx SHARED)
add_library(falx::falx ALIAS falx)
target_link_libraries(falx PRIVATE falx_runtime)
target_include_directories(falx PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Its threads outlive a dlclose.
target_link_options(falx PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${exports})
set_target_properties(falx PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${exports})

add_subdirectory(compiler)
add_subdirectory(cli)
add_subdirectory(sycl)
