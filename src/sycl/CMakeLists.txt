# Every entry point that no other file defines says that it is unsupported.
function(write_refusals header output)
  file(STRINGS ${header} lines REGEX "^(UR_APIEXPORT ur_result_t UR_APICALL )?ur[A-Z][A-Za-z0-9]+\\(")
  string(REGEX MATCHALL "ur[A-Z][A-Za-z0-9]+\\(" aliases "${lines}")
  list(TRANSFORM aliases REPLACE "(.+)\\("
       "UR_APIEXPORT __typeof__(refuse) \\1 __attribute__((weak, alias(\"refuse\")))")
  list(JOIN aliases ";\n" aliases)
  file(CONFIGURE OUTPUT ${output} CONTENT [[
#define UR_APIEXPORT __attribute__((visibility("default")))
static int refuse(void) { return 44; /* UR_RESULT_ERROR_UNSUPPORTED_FEATURE */ }
@aliases@;
]] @ONLY)
endfunction()

# The functions that make a door an adapter too. The header lists each table's members, then its
# type, then the function that fills it.
function(write_tables header output)
  file(READ ${header} text)
  string(REGEX MATCHALL "\n  ur_pfn[A-Za-z0-9]+_t[ \n]|} ur_[a-z0-9_]+_dditable_t|urGet[A-Za-z0-9]+Table\\("
         pieces "${text}")
  foreach(piece IN LISTS pieces)
    if(piece MATCHES "ur_pfn(.+)_t")
      string(APPEND members "ur${CMAKE_MATCH_1}, ")
    elseif(piece MATCHES "} (.+)")
      set(type ${CMAKE_MATCH_1})
    else()
      string(APPEND tables "ur_result_t ${piece}ur_api_version_t version, ${type} *table) {\n"
             "    if (version != UR_API_VERSION_CURRENT) return UR_RESULT_ERROR_UNSUPPORTED_VERSION;\n"
             "    *table = (${type}){${members}};\n    return UR_RESULT_SUCCESS;\n}\n")
      set(members "")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "#include <stdbool.h>\n#include <ur_ddi.h>\n@tables@" @ONLY)
endfunction()

function(add_door release)
  set(door falx_door_${release})
  set(objects falx_door_objects_${release}) # which the tests of faults link too
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${release})
  set(headers ${ONEAPI_${release}_PREFIX}/include)
  file(GLOB api ${headers}/ur_api.h ${headers}/unified-runtime/ur_api.h)
  cmake_path(GET api PARENT_PATH api_folder)
  write_refusals(${api} ${generated}/refusals.c)

  file(GLOB sources CONFIGURE_DEPENDS *.c)
  if(release VERSION_GREATER_EQUAL 2026.0)
    file(GLOB newer CONFIGURE_DEPENDS 2026/*.c)
  endif()
  add_library(${objects} OBJECT ${sources} ${newer} ${generated}/refusals.c)
  if(release VERSION_GREATER_EQUAL 2026.2)
    write_tables(${api_folder}/ur_ddi.h ${generated}/tables.c)
    target_sources(${objects} PRIVATE ${generated}/tables.c)
  endif()

  string(REPLACE . "" number ${release})
  target_compile_definitions(${objects} PUBLIC ONEAPI=${number})
  target_include_directories(${objects} SYSTEM PUBLIC ${api_folder} ${headers})
  target_include_directories(${objects} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${objects} PRIVATE -fno-semantic-interposition -fno-plt
                         $<$<C_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)

  add_library(${door} SHARED)
  target_link_libraries(${door} PUBLIC ${objects} PRIVATE falx)
  # Its callbacks outlive the dlclose of an adapter.
  target_link_options(${door} PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${door} PROPERTIES OUTPUT_NAME ur_loader SUFFIX .so.0
                        LIBRARY_OUTPUT_DIRECTORY ${FALX_PRIVATE_DIR}/oneapi-${release})
  add_dependencies(falx_door ${door})
  # The other two have every line that the analyser should see.
  if(release MATCHES "2026\\.[01]")
    set_target_properties(${objects} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

if(ONEAPI_RELEASES)
  add_library(falx_usher MODULE usher/usher.c)
  list(JOIN ONEAPI_RELEASES ", " releases)
  target_compile_definitions(falx_usher PRIVATE RELEASES="${releases}")
  set_target_properties(falx_usher PROPERTIES PREFIX "" OUTPUT_NAME usher
                        LIBRARY_OUTPUT_DIRECTORY ${FALX_PRIVATE_DIR})
  add_custom_target(falx_door DEPENDS falx_usher)
  foreach(release ${ONEAPI_RELEASES})
    add_door(${release})
  endforeach()
endif()
