/* perf names code by the symbols of the file that it is mapped from. These tests read that file as
 * perf would, since the right to profile cannot be counted on. */
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "support/child.h"

/* Passes if the kernel's code is mapped from a file in the folder that CODE_FROM names. */
SCENARIO(load_a_kernel) {
    fixture.device = falx_device_open("native_cpu:0", &err);
    test_kernel("kernel void needle(global int *x) { *x = 1; }", "needle");
    const char *code = test_format("* r-xp *%s*falx-kernels*", getenv("CODE_FROM"));
    assert_int_equal(count_mappings(code), 1);
}

static void load_with(const char *folder, const char *from, const char *setting) {
    test_setenv("TMPDIR", folder);
    test_setenv("CODE_FROM", from);
    assert_scenario(load_a_kernel, setting);
}

TEST_ONCE(under_perf_code_comes_from_a_private_file_that_lasts) {
    const char *folder = test_folder();
    load_with(folder, folder, "PERF_BUILDID_DIR=anything");
    load_with(folder, folder, "FALX_PERF=1");

    glob_t found;
    assert_int_equal(glob(test_format("%s/*", folder), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 2);
    struct stat status;
    assert_int_equal(stat(found.gl_pathv[0], &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_true(file_has(found.gl_pathv[0], "needle"));
    globfree(&found);
}

TEST_ONCE(otherwise_it_comes_from_memory) {
    const char *folder = test_folder();
    load_with(folder, "/memfd:", NULL);
    test_setenv("PERF_BUILDID_DIR", "anything");
    load_with(folder, "/memfd:", "FALX_PERF=0");
    load_with("/proc", "/memfd:", NULL);
}
