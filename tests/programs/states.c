/* The table of program states, cell by cell. */
#include <pthread.h>

#include "programs/support/support.h"

static const char good[] = RETURNING("", "42");
static const char bad[] = "kernel void k(void) { nonsense; }";

enum { IL = FALX_PROGRAM_IL, NATIVE, OBJECT, EXECUTABLE, FAILED, REFUSED = 0 };

static falx_program *in_state(falx_program_state state) {
    falx_program *program = created(SOURCE(state == FAILED ? bad : good));
    if (state == OBJECT) falx_program_compile(program, NULL, &err);
    if (state == FAILED)
        assert_refused(falx_program_build(program, NULL, &err), FALX_BUILD, "nonsense");
    if (state == NATIVE || state == EXECUTABLE) falx_program_build(program, NULL, &err);
    if (state == NATIVE) {
        blob binary = binary_of(program);
        program = created(CODE(binary));
    }
    assert_int_equal(falx_program_get_state(program, &err), state);
    return program;
}

/* `outcomes` has the state after the operation for each state before it, from IL to FAILED. */
static void check_column(bool (*operation)(falx_program *), const falx_program_state *outcomes) {
    for (falx_program_state before = IL; before <= FAILED; before++) {
        falx_program *program = in_state(before);
        falx_program_state after = outcomes[before - IL];
        if (after == REFUSED) assert_refused(operation(program), FALX_INVALID, "a program that");
        else assert_true(operation(program));
        assert_int_equal(falx_program_get_state(program, &err), after == REFUSED ? before : after);
        if (after == EXECUTABLE) assert_int_equal(result_of(program), 42);
    }
}
#define COLUMN(operation, ...) check_column(operation, (const falx_program_state[]){__VA_ARGS__})

static bool compile(falx_program *p) { return falx_program_compile(p, NULL, &err); }
static bool build(falx_program *p) { return falx_program_build(p, NULL, &err); }
static bool get_kernel(falx_program *p) { return falx_program_kernel(p, "k", &err); }
static bool list_kernels(falx_program *p) { return falx_program_kernels(p, NULL, 0, &err) == 1; }
static bool link_dynamic(falx_program *p) { return falx_program_link_dynamic(&p, 1, &err); }

static bool link_with_its_kind(falx_program *p) {
    falx_program *other = object("void nothing(void) {}", "other");
    if (falx_program_get_state(p, &err) == NATIVE) {
        blob binary = binary_of(linked(other));
        other = created(CODE(binary));
    }
    falx_program *whole = linked(p, other);
    return whole && result_of(whole) == 42;
}

static bool get_binary(falx_program *p) {
    size_t bytes = 1;
    falx_program_state state = falx_program_get_state(p, &err);
    const void *data = falx_program_binary(p, &bytes, &err);
    return !err && (state == IL || state == OBJECT ? !data && !bytes : data && bytes > 1);
}

TEST(prg_1_compile) { COLUMN(compile, OBJECT, REFUSED, REFUSED, REFUSED, REFUSED); }
TEST(prg_1_build) { COLUMN(build, EXECUTABLE, EXECUTABLE, REFUSED, EXECUTABLE, REFUSED); }
TEST(prg_1_link) { COLUMN(link_with_its_kind, REFUSED, NATIVE, OBJECT, REFUSED, REFUSED); }
TEST(prg_1_get_binary) { COLUMN(get_binary, IL, NATIVE, OBJECT, EXECUTABLE, REFUSED); }

TEST(prg_1_get_kernel) {
    COLUMN(get_kernel, REFUSED, REFUSED, REFUSED, EXECUTABLE, REFUSED);
    COLUMN(list_kernels, REFUSED, REFUSED, REFUSED, EXECUTABLE, REFUSED);
    COLUMN(link_dynamic, REFUSED, REFUSED, REFUSED, EXECUTABLE, REFUSED);
}

TEST(prg_1_binaries_link_only_with_each_other) {
    assert_refused(linked(in_state(NATIVE)), FALX_INVALID, "single binary");
    assert_refused(linked(in_state(NATIVE), in_state(OBJECT)), FALX_INVALID,
                   "objects and binaries");
    assert_refused(linked(in_state(OBJECT), in_state(NATIVE)), FALX_INVALID,
                   "objects and binaries");
}

TEST(prg_1_a_native_program_gives_back_its_bytes) {
    blob given = translated(SOURCE(good), "cpu");
    blob taken = binary_of(created(CODE(given)));
    assert_int_equal(taken.bytes, given.bytes);
    assert_memory_equal(taken.data, given.data, given.bytes);
}

TEST(prg_1_a_refused_option_leaves_the_state_alone) {
    falx_program *program = in_state(IL);
    assert_refused(falx_program_build(program, "-nonsense", &err), FALX_INVALID, "-nonsense");
    assert_true(build(program));
    assert_int_equal(result_of(program), 42);
}

TEST(prg_4_5_errors_in_source_appear_at_compile) {
    falx_program *program = created(SOURCE("\n\nint x = ;", .name = "my file.cl"));
    assert_false(compile(program));
    assert_contains(falx_program_log(program), "my file.cl:3:9: error");
    assert_error(FALX_BUILD, "my file.cl:3:9: error");
    assert_int_equal(falx_program_get_state(program, &err), FAILED);
}

TEST(prg_9_constants_are_set_only_on_il) {
    for (falx_program_state state = NATIVE; state <= FAILED; state++) {
        falx_program *program = in_state(state);
        assert_refused(falx_program_set_constant(program, 0, "", 1, &err), FALX_INVALID,
                       "a program that");
    }
}

TEST(gen_1_bad_handles_and_descriptors) {
    falx_program *queue = (falx_program *)fixture.queue;
    assert_refused(build(NULL), FALX_INVALID, "program");
    assert_refused(compile(queue), FALX_INVALID, "program");
    assert_refused(linked(queue), FALX_INVALID, "input 0");
    assert_refused(falx_program_link(NULL, &err), FALX_INVALID, "no programs");
    assert_refused(falx_build(NULL, SOURCE(good), &err), FALX_INVALID, "device");
    assert_refused(falx_build(fixture.device, NULL, &err), FALX_INVALID, "exactly one");
    assert_refused(falx_build(fixture.device, SOURCE(good, .path = "x"), &err), FALX_INVALID,
                   "exactly one");
    assert_refused(falx_build(fixture.device, SOURCE(good, .flags = 64), &err), FALX_INVALID,
                   "flags");
    assert_null(falx_build(fixture.device, SOURCE(bad), NULL));
    assert_string_equal(falx_program_log(NULL), "");
}

static void *build_and_look(void *program) {
    falx_program_build(program, NULL, NULL);
    falx_program_binary(program, NULL, NULL);
    return falx_program_kernel(program, "k", NULL);
}

TEST(gen_2_threads_build_one_program) {
    falx_program *program = in_state(IL);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, build_and_look, program);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *kernel = NULL;
        pthread_join(threads[i], &kernel);
        assert_ptr_equal(kernel, falx_program_kernel(program, "k", &err));
    }
}

TEST(gen_2_a_program_may_go_while_its_kernel_runs) {
    int64_t *out = test_alloc(FALX_MEMORY_SHARED, 1 << 18, sizeof *out);
    for (int round = 1; round <= 20; round++) {
        falx_program *program =
            falx_build(fixture.device,
                       SOURCE("kernel void k(global long *x) { x[get_global_id(0)]++; }"), &err);
        falx_launch(fixture.queue,
                    FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "k", &err),
                              .global = {1 << 18}, FALX_ARGS(falx_ptr(out))),
                    NULL, &err);
        falx_program_release(program);
    }
    assert_true(falx_queue_wait(fixture.queue, &err));
    assert_int_equal(out[(1 << 18) - 1], 20);
}
