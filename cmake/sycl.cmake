# Leaves ONEAPI_ROOT as the prefix of a DPC++ that the door can be built for, or empty. Intel's own
# scripts set the variable, so one that does not suit must not stop the rest of the build.
if(EXISTS ${ONEAPI_ROOT}/compiler/latest)
  set(ONEAPI_ROOT ${ONEAPI_ROOT}/compiler/latest)
endif()
if(ONEAPI_ROOT AND EXISTS ${ONEAPI_ROOT}/include/ur_api.h)
  file(STRINGS ${ONEAPI_ROOT}/include/ur_api.h lines
       REGEX "^(UR_APIEXPORT ur_result_t UR_APICALL )?ur[A-Z][A-Za-z0-9]+\\(")
  string(REGEX MATCHALL "ur[A-Z][A-Za-z0-9]+\\(" UR_FUNCTIONS "${lines}")
  list(TRANSFORM UR_FUNCTIONS REPLACE "\\(" "")
endif()

# Unified Runtime's version number stays the same from release to release, and its functions do not.
list(LENGTH UR_FUNCTIONS count)
if(ONEAPI_ROOT AND NOT count EQUAL 221)
  message(WARNING "No SYCL door is built: ${ONEAPI_ROOT} is not oneAPI 2025.3")
  set(ONEAPI_ROOT "")
endif()
# A sanitized library cannot be preloaded into programs that are not.
if(FALX_SANITIZE)
  set(ONEAPI_ROOT "")
endif()

# Builds one source file with DPC++ as any user would: the program knows nothing of falx.
function(add_sycl_program name source output)
  cmake_path(ABSOLUTE_PATH source)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${ONEAPI_ROOT}/bin/icpx -fsycl ${ARGN} ${source} -o ${output}
            -Wl,-rpath,${ONEAPI_ROOT}/lib
    DEPENDS ${source}
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${output})
endfunction()
