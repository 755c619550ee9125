# Finds the releases of oneAPI that doors can be built for: those at ONEAPI_ROOT, which also has the
# compiler, and at ONEAPI_RUNTIMES. Sets ONEAPI_RELEASES, with ONEAPI_ROOT's first, and for each
# ONEAPI_<release>_PREFIX. Intel's own scripts set ONEAPI_ROOT, so one that does not suit is emptied
# and must not stop the rest of the build.
set(ONEAPI_RUNTIMES "" CACHE STRING "Prefixes of more oneAPI runtimes, to build SYCL doors for")
set(known_releases 2025.3 2026.0 2026.1 2026.2)

# Unified Runtime's version number stays the same from release to release, and its functions do not.
# Only the compiler's note in libsycl tells them apart.
function(add_oneapi_release prefix)
  if(EXISTS ${prefix}/lib/libsycl.so)
    file(STRINGS ${prefix}/lib/libsycl.so note LIMIT_COUNT 1 REGEX "C\\+\\+ Compiler 20[0-9.]+ \\(")
  endif()
  string(REGEX MATCH "20[0-9][0-9]\\.[0-9]+" release "${note}")
  if(NOT release IN_LIST known_releases)
    list(JOIN known_releases ", " known)
    message(WARNING "No SYCL door is built for ${prefix}: it is none of oneAPI ${known}")
  elseif(NOT release IN_LIST ONEAPI_RELEASES)
    set(ONEAPI_RELEASES ${ONEAPI_RELEASES} ${release} PARENT_SCOPE)
    set(ONEAPI_${release}_PREFIX ${prefix} PARENT_SCOPE)
  endif()
endfunction()

if(EXISTS ${ONEAPI_ROOT}/compiler/latest)
  set(ONEAPI_ROOT ${ONEAPI_ROOT}/compiler/latest)
endif()
if(ONEAPI_ROOT)
  add_oneapi_release(${ONEAPI_ROOT})
endif()
# A sanitized library cannot be loaded into programs that are not, so only C tests use such a door.
if(NOT ONEAPI_RELEASES OR FALX_SANITIZE)
  set(ONEAPI_ROOT "")
endif()
foreach(prefix ${ONEAPI_RUNTIMES})
  add_oneapi_release(${prefix})
endforeach()

# Builds a program with DPC++ as any user would: the program knows nothing of falx. With
# RUNTIME, it gets the headers and the libsycl of that prefix in place of the compiler's own.
# WITH lists its other sources and its headers.
function(add_sycl_program name source output)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" RUNTIME WITH)
  cmake_path(ABSOLUTE_PATH source)
  list(TRANSFORM arg_WITH PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set(sources ${source} ${arg_WITH})
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  if(arg_RUNTIME AND NOT arg_RUNTIME STREQUAL ONEAPI_ROOT)
    set(runtime -I${arg_RUNTIME}/include -w -nolibsycl -L${arg_RUNTIME}/lib -l:libsycl.so.9
                -Wl,-rpath,${arg_RUNTIME}/lib)
  endif()
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${ONEAPI_ROOT}/bin/icpx -fsycl ${arg_UNPARSED_ARGUMENTS} ${sources} -o ${output}
            ${runtime} -Wl,-rpath,${ONEAPI_ROOT}/lib
    DEPENDS ${source} ${arg_WITH}
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${output})
endfunction()
