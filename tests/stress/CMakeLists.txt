include(functions.cmake)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_library(stress_support STATIC support/scenes.c support/world.c)
target_include_directories(stress_support PUBLIC ${generated})
target_compile_definitions(stress_support
                           PRIVATE SCENES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/support")
target_link_libraries(stress_support PUBLIC programs_support)
falx_add_test_programs(stress_support)

# A vendor's driver has its own ways with exits, signals and leaks, which are not under test here.
get_directory_property(tests TESTS)
set_property(TEST ${tests} PROPERTY ENVIRONMENT_MODIFICATION ONEAPI_DEVICE_SELECTOR=set:native_cpu:0)

# The library again, from the same objects, with faults to inject: see faulty/fault.h.
add_custom_command(
  OUTPUT librenamed.a DEPENDS falx_runtime_archive ${generated}/renames.txt
  COMMAND ${CMAKE_OBJCOPY} --redefine-syms=${generated}/renames.txt
          $<TARGET_FILE:falx_runtime_archive> librenamed.a)
add_library(falx_faulty SHARED faulty/calls.c faulty/fault.c faulty/system.c librenamed.a)
target_include_directories(falx_faulty PRIVATE .. ${generated})
target_link_libraries(falx_faulty PRIVATE
                      $<LINK_LIBRARY:WHOLE_ARCHIVE,${CMAKE_CURRENT_BINARY_DIR}/librenamed.a>
                      falx_protocol falx_base m)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faulty/system.c)
file(STRINGS faulty/system.c wrapped REGEX "^(FAIL|WRAP)\\(")
list(TRANSFORM wrapped REPLACE "^[^,]*, ([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
get_target_property(library_options falx LINK_OPTIONS)
target_link_options(falx_faulty PRIVATE ${library_options} ${wrapped} LINKER:--wrap=failure_record)
set_target_properties(falx_faulty PROPERTIES OUTPUT_NAME falx SOVERSION ${PROJECT_VERSION_MAJOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/faulty)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests/faulty)
file(CREATE_LINK ../../lib/falx ${PROJECT_BINARY_DIR}/tests/faulty/falx SYMBOLIC)
file(GLOB suite RELATIVE ${PROJECT_SOURCE_DIR}/tests/conformance ../conformance/*.c)
list(TRANSFORM suite REPLACE "(.*)\\.c" "conformance_\\1")
add_dependencies(stress_injection falx_faulty ${suite})

# It calls every function through one type.
target_compile_options(stress_arguments PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
add_dependencies(stress_limits programs_sources spirv_refusals)

add_library(plugin MODULE plugin/plugin.c)
target_link_libraries(plugin PRIVATE stress_support)
set_target_properties(plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY
                      ${PROJECT_BINARY_DIR}/tests)
add_executable(plugin_host plugin/host.c)
add_dependencies(stress_process plugin plugin_host)

add_stand_in_test(stress_arguments)

# `make stress` runs these, which a plain ctest leaves out. Further arguments are settings.
function(add_long_test program variant)
  set(name long_${program}_${variant})
  falx_add_test(${name} stress_${program} CONFIGURATIONS long)
  set_tests_properties(${name} PROPERTIES TIMEOUT 7200)
  set_property(TEST ${name} PROPERTY ENVIRONMENT_MODIFICATION FALX_TEST_LONG=set:1 ${ARGN})
endfunction()

set(level_zero ZE_ENABLE_ALT_DRIVERS=set:$<TARGET_FILE:ze_test_driver>
    ONEAPI_DEVICE_SELECTOR=set:level_zero:0)
foreach(program injection soak process cache)
  add_long_test(${program} on_cpu ONEAPI_DEVICE_SELECTOR=set:native_cpu:0)
endforeach()
add_long_test(injection through_graph ONEAPI_DEVICE_SELECTOR=set:native_cpu:0
              FALX_TEST_THROUGH_GRAPH=set:1 FALX_TEST_LEAVE_OUT=set:*/conformance_graph_*)
add_long_test(injection on_stand_in ONEAPI_DEVICE_SELECTOR=set:cuda:0
              "FALX_TEST_LEAVE_OUT=set:*_@(device|features|general|graph_update|launch)"
              LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cuda_stand_in>)
add_long_test(injection on_level_zero ${level_zero})
add_long_test(arguments on_level_zero ${level_zero})
