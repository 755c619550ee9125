if(FALX_SANITIZE)
  set(flags -fsanitize=${FALX_SANITIZE})
endif()

# Without bats these tests fail, and all else still builds.
file(GLOB suites CONFIGURE_DEPENDS *.bats)
foreach(suite ${suites})
  cmake_path(GET suite STEM stem)
  falx_add_test(cli_${stem} ${CMAKE_COMMAND} -E env
                BUILD=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER}
                CFLAGS=${flags}
                bats --print-output-on-failure ${suite})
endforeach()
