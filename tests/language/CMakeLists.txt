add_library(falx_language_support STATIC support/formula.c support/number.c)
target_link_libraries(falx_language_support PUBLIC falx_test_support)
falx_add_test_programs(falx_language_support falx)

# The host's half of printf is not exported, and one test hands it damaged buffers.
target_sources(language_printf PRIVATE ${PROJECT_SOURCE_DIR}/src/core/print.c)
target_include_directories(language_printf PRIVATE ${PROJECT_SOURCE_DIR}/src)

# A CPU without a fused multiply-add has math functions of its own.
falx_add_test(language_math_sse ${CMAKE_COMMAND} -E env FALX_CPU_ISA=sse4.2
              ONEAPI_DEVICE_SELECTOR=native_cpu:* $<TARGET_FILE:language_math> [df]*)
