# The library, the doors and the compiler again, from the same objects, with faults to inject: see
# fault.h. Each has a folder under tests/faulty, from which it takes the place of the real one.
set(faulty ${PROJECT_BINARY_DIR}/tests/faulty)

# Links the target with the wrappers that these files define.
function(wrap_calls target)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(file ${ARGN})
    file(STRINGS ${file} wrapped REGEX "^(FAIL|STARVE|WRAP)\\(")
    list(TRANSFORM wrapped REPLACE "^[^,]*, ([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
    target_link_options(${target} PRIVATE ${wrapped})
  endforeach()
  target_link_libraries(${target} PRIVATE fault_wrappers)
  target_include_directories(${target} PRIVATE ..)
endfunction()

add_library(fault_wrappers OBJECT faulty/strike.c faulty/system.c)
add_library(fault_judge OBJECT faulty/calls.c faulty/judge.c)
foreach(target fault_wrappers fault_judge)
  target_include_directories(${target} PRIVATE .. ${generated})
  target_link_libraries(${target} PRIVATE falx_base)
endforeach()

set(renamed ${CMAKE_CURRENT_BINARY_DIR}/librenamed.a)
add_custom_command(
  OUTPUT ${renamed} DEPENDS falx_runtime_archive ${generated}/renames.txt
  COMMAND ${CMAKE_OBJCOPY} --redefine-syms=${generated}/renames.txt
          $<TARGET_FILE:falx_runtime_archive> ${renamed})

# Further arguments are sources.
function(add_faulty_library target folder)
  add_library(${target} SHARED ${renamed} ${ARGN})
  target_link_libraries(${target} PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${renamed}> fault_judge
                        falx_protocol falx_base m)
  target_link_options(${target} PRIVATE $<TARGET_PROPERTY:falx,LINK_OPTIONS>
                      LINKER:--wrap=failure_record)
  wrap_calls(${target} faulty/system.c)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME falx SOVERSION ${PROJECT_VERSION_MAJOR}
                        LIBRARY_OUTPUT_DIRECTORY ${faulty}/${folder} LINKER_LANGUAGE C)
  file(MAKE_DIRECTORY ${faulty}/${folder})
  file(CREATE_LINK ../../../lib/falx ${faulty}/${folder}/falx SYMBOLIC)
endfunction()

add_faulty_library(falx_faulty library)
file(GLOB suite RELATIVE ${PROJECT_SOURCE_DIR}/tests/conformance ../conformance/*.c)
list(TRANSFORM suite REPLACE "(.*)\\.c" "conformance_\\1")
add_dependencies(stress_injection falx_faulty ${suite})

# A door and the library are one file with two names, so that a site's stack runs through both.
foreach(release ${ONEAPI_RELEASES})
  set(door falx_faulty_door_${release})
  add_faulty_library(${door} door_${release} faulty/door.c)
  target_link_libraries(${door} PRIVATE falx_door_objects_${release})
  target_link_options(${door} PRIVATE
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/sycl/exports.map)
  file(CREATE_LINK libfalx.so ${faulty}/door_${release}/libur_loader.so.0 SYMBOLIC)
  add_dependencies(stress_door ${door})
endforeach()

# A plain copy of the library finds the faulty compiler beside it. A sanitizer's allocator cannot be
# made to fail.
if(NOT FALX_SANITIZE)
  add_executable(falx_faulty_compiler faulty/compiler.c $<TARGET_OBJECTS:falx_compiler>)
  target_link_libraries(falx_faulty_compiler PRIVATE falx_stages)
  wrap_calls(falx_faulty_compiler faulty/system.c faulty/compiler.c)
  set_target_properties(falx_faulty_compiler PROPERTIES OUTPUT_NAME falx-compiler
                        RUNTIME_OUTPUT_DIRECTORY ${faulty}/compiler/falx)
  file(MAKE_DIRECTORY ${faulty}/compiler/falx)
  file(CREATE_LINK ../../../../lib/falx/falx-stages.so ${faulty}/compiler/falx/falx-stages.so SYMBOLIC)
  set(copy ${faulty}/compiler/libfalx.so.${PROJECT_VERSION_MAJOR})
  add_custom_command(OUTPUT ${copy} DEPENDS falx
                     COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:falx> ${copy})
  target_sources(stress_compiler PRIVATE ${copy})
  add_dependencies(stress_compiler falx_faulty_compiler)
endif()
