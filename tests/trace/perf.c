/* perf names code by the symbols of the file that it is mapped from. These tests read that file as
 * perf would, since the right to profile cannot be counted on. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/reader.h"

/* Passes if the kernel's code is mapped from a file in the folder that CODE_FROM names. */
SCENARIO(load_a_kernel) {
    fixture.device = falx_device_open("native_cpu:0", &err);
    test_kernel("kernel void needle(global int *x) { *x = 1; }", "needle");
    FILE *maps = fopen("/proc/self/maps", "r");
    const char *from = getenv("CODE_FROM");
    if (!maps || !from) abort();
    size_t count = 0;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        count += strstr(line, "r-xp") && strstr(line, "falx-kernels") && strstr(line, from);
    fclose(maps);
    assert_int_equal(count, 1);
}

static void load_with(const char *folder, const char *from, const char *setting) {
    setenv("TMPDIR", folder, true);
    setenv("CODE_FROM", from, true);
    assert_scenario(load_a_kernel, setting);
    unsetenv("TMPDIR");
}

TEST_ONCE(under_perf_code_comes_from_a_private_file_that_lasts) {
    const char *folder = trace_folder();
    load_with(folder, folder, "PERF_BUILDID_DIR=anything");
    load_with(folder, folder, "FALX_PERF=1");

    char text[1 << 16];
    glob_t found;
    snprintf(text, sizeof text, "%s/*", folder);
    assert_int_equal(glob(text, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 2);
    struct stat status;
    assert_int_equal(stat(found.gl_pathv[0], &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    FILE *code = fopen(found.gl_pathv[0], "r");
    if (!code) abort();
    assert_non_null(memmem(text, fread(text, 1, sizeof text, code), "needle", strlen("needle")));
    fclose(code);
    globfree(&found);
}

TEST_ONCE(otherwise_it_comes_from_memory) {
    const char *folder = trace_folder();
    load_with(folder, "/memfd:", NULL);
    setenv("PERF_BUILDID_DIR", "anything", true);
    load_with(folder, "/memfd:", "FALX_PERF=0");
    load_with("/proc", "/memfd:", NULL);
    unsetenv("PERF_BUILDID_DIR");
}
