/* What a trace shows of builds and launches. */
#include <string.h>

#include "support/reader.h"

static const char source[] =
    "kernel void mark(global int *x) { x[get_global_id(0)] = get_local_id(0); }";

SCENARIO(build_twice_and_launch) {
    scenario_open();
    falx_program_release(falx_build(
        fixture.device, FALX_DESC(falx_program_desc, .opencl_c = source, .name = "m.cl"), &err));
    falx_program *program = falx_build(
        fixture.device, FALX_DESC(falx_program_desc, .opencl_c = source, .name = "m.cl"), &err);
    int *x = falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 1 << 20, sizeof *x, &err);
    for (size_t items = 64; items <= 1 << 20; items <<= 14)
        test_run(.kernel = falx_program_kernel(program, "mark", &err), .global = {items},
                 .local = {64}, FALX_ARGS(falx_ptr(x)));
    falx_free(x, &err);
    falx_program_release(program);
}

TEST(builds_and_launches_show) {
    test_setenv("FALX_CACHE_DIR", test_folder());
    const trace *t = trace_of(build_twice_and_launch);
    const slice *first = find_slice(t, MAIN, "build", 0);
    const slice *compile = find_slice(t, MAIN, "compile", 0);
    assert_string_equal(text_of(first, "detail"), "m.cl");
    assert_true(first->start <= compile->start && compile->end <= first->end);
    /* The test driver for Level Zero has a copy of falx, which builds too. */
    assert_true(count_slices(t, MAIN, "build") >= 2);
    assert_int_equal(count_slices(t, MAIN, "build"), 2 * count_slices(t, MAIN, "compile"));
    assert_string_equal(text_of(find_slice(t, MAIN, "load", 1), "detail"), fixture.info->id);

    const slice *large = find_slice(t, "queue", "mark", 1);
    assert_int_equal(number_of(large, "items"), 1 << 20);
    assert_int_equal(number_of(large, "group size"), 64);
    assert_string_equal(text_of(large, "detail"), "");
    /* On the CPU each launch shows on the threads that ran it, too. */
    if (fixture.info->backend == FALX_BACKEND_CPU) assert_true(count_slices(t, "", "mark") >= 4);
}

/* Marks of JSON and of printf, a control character, UTF-8 of each length; and then a stray byte, a
 * character cut short, an overlong one, a surrogate, and one beyond Unicode. */
#define TEXT "\"}\\%n\n\x01é€😀"
#define NOT_TEXT "\xff\xe2\x82!\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80"
#define SPELLED "\\xff\\xe2\\x82!\\xc0\\xaf\\xed\\xa0\\x80\\xf4\\x90\\x80\\x80"
#define PLACEHOLDER "aaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

SCENARIO(odd_name) {
    static const char name[] = TEXT NOT_TEXT;
    _Static_assert(sizeof name == sizeof PLACEHOLDER, "the name is replaced in place");
    const falx_program_desc *input =
        FALX_DESC(falx_program_desc, .opencl_c = "kernel void " PLACEHOLDER "(void) {}");
    const falx_translation *spirv = test_translate(input, "spirv");
    assert_ok();
    for (char *at; (at = memmem(spirv->code, spirv->code_bytes, PLACEHOLDER, sizeof name));)
        memcpy(at, name, sizeof name);

    scenario_open();
    falx_program *program = falx_build(
        fixture.device,
        FALX_DESC(falx_program_desc, .code = spirv->code, .code_bytes = spirv->code_bytes), &err);
    test_run(.kernel = falx_program_kernel(program, name, &err), .global = {1});
    falx_program_release(program);
}

TEST(a_kernels_name_stays_text) {
    if (!(fixture.info->features & FALX_FEATURE_SPIRV)) skip(); /* only it has such names */
    assert_int_equal(count_slices(trace_of(odd_name), "queue", TEXT SPELLED), 1);
}
