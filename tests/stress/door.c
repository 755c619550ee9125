/* Faults under the SYCL doors: in their own calls of the C library, and in the library's behind
 * them. The tests that call a door directly make a refused call again, and must then pass. */
#include <glob.h>

#include "stress/support/inject.h"

enum { DEPTH = 2 };

/* The quick form takes the newest door, which has most entry points. */
TEST_ONCE(gen_1_a_call_of_a_door_that_meets_a_fault_changes_nothing) {
    glob_t doors;
    if (glob(build_path("tests/faulty/door_*"), 0, NULL, &doors)) {
        print_message("skipped, as no door is built\n");
        skip();
    }
    for (size_t i = stress_is_long() ? 0 : doors.gl_pathc - 1; i < doors.gl_pathc; i++) {
        const char *release = strrchr(doors.gl_pathv[i], '_') + 1;
        print_message("oneAPI %s: ", release);
        inject_begin(formatted("door_%s", release), SUBJECT_DOOR, DEPTH)->repeat = true;
        glob_t tests;
        assert_int_equal(glob(build_path(formatted("tests/sycl_*_%s", release)), 0, NULL, &tests),
                         0);
        for (size_t t = 0; t < tests.gl_pathc; t++) inject_into_tests(tests.gl_pathv[t]);
        globfree(&tests);
        inject_end(100);
    }
    globfree(&doors);
}
