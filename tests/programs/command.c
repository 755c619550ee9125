/* falx compile and falx cache. */
#include "programs/support/support.h"

static void expect(const char *command, int status, const char *text) {
    const char *output = NULL;
    int actual = shell(command, &output);
    if (actual != status) fail_msg("`%s` gave %d, not %d: %s", command, actual, status, output);
    assert_contains(output, text);
}

static void write_inputs(void) {
    scratch_file("main.cl", RETURNING("long twice(long);", "twice(21)"));
    scratch_file("library.cl", "long twice(long x) { return 2 * x; }");
}

static int64_t result_in(const char *file) { return result_of(built(AT_PATH(scratch_path(file)))); }

TEST(compile_links_every_input_for_every_target) {
    write_inputs();
    expect(
        "falx compile -c --target spirv library.cl -o LIBRARY.SPV && falx compile -c main.cl -o "
        "main.bin &&"
        "falx compile main.bin LIBRARY.SPV -o whole.bin &&"
        "falx compile -o whole.spv -t spirv main.cl LIBRARY.SPV",
        0, "");
    assert_int_equal(result_in("whole.bin"), 42);
    assert_int_equal(result_in("whole.spv"), 42);
    expect("falx compile --target sm_86 whole.spv -o -", 0, ".target sm_86");
}

TEST(compile_passes_options_on_as_they_are) {
    scratch_file("it's \"here\\/n.h", "#define N 100");
    scratch_file("-k $x.cl", RETURNING("#include <n.h>\n#warning look",
                                       "N + sizeof S + C + __OPENCL_C_VERSION__"));
    expect(
        "falx compile -I it* -D 'S=\"a \\\\ b\"' -DC=\\'\\\\1\\' -cl-std=CL1.2 -o k.bin -- '-k "
        "$x.cl'",
        0, "warning: look");
    assert_int_equal(result_in("k.bin"), 100 + 6 + 1 + 120);
}

TEST_ONCE(compile_fails_with_1_and_keeps_the_old_output) {
    write_inputs();
    scratch_file("bad.cl", "\nint x = ;");
    scratch_file("out", "precious");
    expect("falx compile bad.cl -o out", 1, "bad.cl:2:9: error");
    expect("falx compile absent.cl -o out", 1, "absent.cl");
    scratch_file("unknown target", "");
    expect("falx compile 'unknown target' -o out", 1, "it is empty");
    expect("FALX_CACHE_MIB=much falx compile library.cl -o out", 1, "FALX_CACHE_MIB");
    expect("falx compile main.cl -o out", 1, "\"twice\"");
    expect("falx compile -t spirv main.cl -o out", 1, "\"twice\"");
    expect("falx compile -c -t sm_90 main.cl -o out", 1, "\"twice\"");
    expect("falx compile library.cl library.cl -o out", 1, "defined twice");
    assert_string_equal(file_content(scratch_path("out")).data, "precious");
    expect("falx compile library.cl -o absent/out", 1, "absent/out");
    expect("falx compile library.cl -o /dev/full", 1, "No space");
}

TEST_ONCE(wrong_usage_gives_2) {
    write_inputs();
    scratch_file("empty.cl", "");
    expect("falx compile -o out", 2, "no input");
    expect("falx compile library.cl", 2, "-o");
    expect("falx compile --nonsense", 2, "nonsense");
    expect("falx compile -cl-nonsense library.cl -o out", 2, "-cl-nonsense");
    expect("falx compile -cl-nonsense empty.cl -o out", 2, "-cl-nonsense");
    expect("falx compile --target sm_9 library.cl -o out", 2, "sm_9");
    expect("falx compile library.cl -o ./library.cl", 2, "overwrite");
    expect("falx cache", 2, "info");
    expect("falx cache purge", 2, "purge");
    expect("falx compile --help && falx cache --help", 0, "Usage: falx cache");
}

TEST_ONCE(cache_reports_and_clears) {
    write_inputs();
#define OWN_CACHE "export FALX_CACHE_DIR=own; "
    expect(OWN_CACHE "falx cache clear && falx cache info", 0, scratch_path("own\nentries  0"));
    expect(OWN_CACHE "falx compile library.cl -o out && falx cache info", 0, "entries  1");
    expect(OWN_CACHE "falx cache clear && falx cache info", 0, "entries  0");
    expect(OWN_CACHE "FALX_CACHE_MIB=lots falx cache info", 1, "FALX_CACHE_MIB");
}
