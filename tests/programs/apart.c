/* FALX_BUILD_KERNELS_APART: kernels that are built, and that fail, one by one. */
#include <pthread.h>

#include "programs/support/support.h"

enum { MANY = 40 };

/* `declarations`, then the kernels k0, k1 and so on. Each gives `value`, with its number as N. */
static const char *many(const char *declarations, const char *value) {
    const char *text = declarations;
    for (int i = 0; i < MANY; i++)
        text = test_format("%s\nkernel void k%d(global long *out) { int N = %d; *out = %s; }", text,
                           i, i, value);
    return text;
}

static falx_program *apart(const char *source) {
    return built(SOURCE(source, .flags = FALX_BUILD_KERNELS_APART));
}

static int64_t run(falx_program *program, const char *name) {
    int64_t *out = test_alloc(FALX_MEMORY_SHARED, 1, sizeof *out);
    test_run(.kernel = falx_program_kernel(program, name, &err), .global = {1},
             FALX_ARGS(falx_ptr(out)));
    return *out;
}

static int built_kernels(falx_program *program) {
    falx_kernel *kernels[MANY];
    assert_int_equal(falx_program_kernels(program, kernels, MANY, &err), MANY);
    int count = 0;
    for (int i = 0; i < MANY; i++) {
        assert_string_equal(falx_kernel_describe(kernels[i], &err)->name, test_format("k%d", i));
        count += falx_kernel_describe(kernels[i], &err)->parameter_count == 1;
    }
    return count;
}

TEST(prg_1_of_many_kernels_only_those_asked_for_are_built) {
    falx_program *program = apart(many("", "N * 3"));
    assert_int_equal(built_kernels(program), 0);
    assert_int_equal(run(program, "k39"), 117);
    assert_int_equal(run(program, "k2"), 6);
    assert_int_equal(run(program, "k39"), 117);
    assert_int_equal(built_kernels(program), 2);
    assert_refused(falx_program_kernel(program, "k40", &err), FALX_NOT_FOUND, "k40");

    falx_kernel *first = NULL;
    falx_program_kernels(program, &first, 1, &err);
    assert_refused(falx_launch(fixture.queue,
                               FALX_DESC(falx_launch_desc, .kernel = first, .global = {1},
                                         FALX_ARGS(falx_ptr(NULL))),
                               NULL, &err),
                   FALX_INVALID, "falx_program_kernel");
}

TEST(prg_5_a_kernel_that_is_unsupported_fails_alone) {
#define PAINT "kernel void paint(write_only image2d_t to) {}\n"
#define ODD "__attribute__((intel_reqd_sub_group_size(64))) kernel void odd(void) {}\n"
    falx_program *program = apart(RETURNING(PAINT ODD, "7"));
    assert_refused(falx_program_kernel(program, "paint", &err), FALX_UNSUPPORTED, "images");
    assert_refused(falx_program_kernel(program, "odd", &err), FALX_UNSUPPORTED, "sub-groups of 64");
    assert_int_equal(result_of(program), 7);
    assert_refused(falx_program_kernel(program, "paint", &err), FALX_UNSUPPORTED, "images");

    assert_refused(
        falx_build(fixture.device, SOURCE(PAINT, .flags = FALX_BUILD_KERNELS_APART), &err),
        FALX_UNSUPPORTED, "images");
}

TEST(prg_6_an_undefined_symbol_fails_before_any_launch) {
    static const char missing[] =
        "long gone(void); kernel void broken(global long *out) { *out = gone(); }";
    assert_refused(falx_build(fixture.device,
                              SOURCE(test_format(RETURNING("%s", "1"), missing),
                                     .flags = FALX_BUILD_KERNELS_APART),
                              &err),
                   FALX_BUILD, "\"gone\"");
    falx_program *program = apart(many(missing, "N"));
    assert_refused(falx_program_kernel(program, "broken", &err), FALX_BUILD, "\"gone\"");
    assert_int_equal(run(program, "k5"), 5);

    assert_refused(
        falx_program_create(
            fixture.device,
            SOURCE(missing, .flags = FALX_BUILD_KERNELS_APART | FALX_BUILD_OPEN_SYMBOLS), &err),
        FALX_INVALID, "open symbols");
}

TEST(kernels_built_apart_share_variables_and_constants) {
    falx_program *program = apart(
        many("static global long sum = 100; global long *global at = &sum; constant long by[2] = "
             "{1, 1};",
             "*at += N * by[get_global_id(0)]"));
    assert_int_equal(run(program, "k7"), 107);
    assert_int_equal(run(program, "k3"), 110);

    int64_t factor = 10;
    falx_copy(fixture.queue, falx_program_variable(program, "by", NULL, &err), &factor,
              sizeof factor, NULL, &err);
    assert_int_equal(run(program, "k3"), 140);
    assert_int_equal(run(program, "k7"), 210);
    assert_int_equal(run(program, "k1"), 220);
}

TEST(prg_10_the_binary_has_every_kernel) {
    falx_program *program = apart(many("", "N + 1"));
    assert_int_equal(run(program, "k0"), 1);
    blob binary = binary_of(program);
    assert_int_equal(run(built(CODE_WITH(binary, .flags = FALX_BUILD_KERNELS_APART)), "k8"), 9);
    assert_int_equal(built_kernels(built(CODE(binary))), MANY);
}

static void *ask(void *program) { return falx_program_kernel(program, "k4", NULL); }

TEST(threads_may_ask_for_one_kernel_at_once) {
    falx_program *program = apart(many("", "N - 1"));
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, ask, program), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *kernel = NULL;
        pthread_join(threads[i], &kernel);
        assert_ptr_equal(kernel, falx_program_kernel(program, "k4", &err));
    }
    assert_int_equal(run(program, "k4"), 3);
}
