/* Commands and programs, written so that they run whatever memory the device has. */
#include <string.h>

#include "support/buffers.h"

static const char source[] =
    "kernel void add(global int *x, int a) { x[get_global_id(0)] += a; }\n"
    "kernel void sum(global int *x, local int *l, constant int *none, float4 v) {\n"
    "    int i = get_local_id(0);\n"
    "    l[i] = get_global_id(0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    x[get_global_id(0) - get_global_offset(0)] = l[7 - i] + (int)v.w + (none == 0);\n"
    "}\n"
    "kernel void chase(global const ulong *at) { *(global int *)*at = 77; }\n"
    "kernel void step(global int *x) { *x = 5; }\n";

static falx_buffer *zeros(size_t count) {
    falx_buffer *buffer = test_buffer(.bytes = count * sizeof(int));
    test_set(fixture.queue, buffer, 0, count, 0, NULL);
    return buffer;
}

static bool add(falx_queue *queue, falx_kernel *kernel, falx_arg x, int a, falx_error **error) {
    return falx_launch(queue, FALX_DESC(falx_launch_desc, kernel, {8}, FALX_ARGS(x, falx_i32(a))),
                       NULL, error);
}

static falx_arg whole(falx_buffer *buffer) {
    return falx_use_range(buffer, FALX_READ_WRITE, 0, FALX_TO_END);
}

TEST_BOTH_ROUTES(arguments_groups_and_offsets_arrive) {
    falx_buffer *x = zeros(64);
    test_run(.kernel = test_kernel(source, "sum"), .global = {64}, .local = {8}, .offset = {100},
             FALX_ARGS(whole(x), falx_local(32), falx_ptr(NULL),
                       falx_bytes((float[]){0, 0, 0, 1000}, 16)));
    for (int i = 0; i < 64; i++) assert_int_equal(test_peek(x, i), 100 + (i ^ 7) + 1001);
}

TEST(a_kernel_may_have_the_name_of_a_built_in) {
    falx_buffer *x = zeros(1);
    test_run(.kernel = test_kernel(source, "step"), .global = {1}, FALX_ARGS(whole(x)));
    assert_int_equal(test_peek(x, 0), 5);
}

TEST(a_kernel_follows_pointers_in_memory) {
    falx_kernel *chase = test_kernel(source, "chase");
    int **at = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *at);
    for (size_t count = 1 << 17; count < 1 << 20; count *= 2) {
        int *x = test_alloc(FALX_MEMORY_DEVICE, count, sizeof *x), *last = x + count - 1, seen = 0;
        falx_copy(fixture.queue, at, &last, sizeof last, NULL, &err);
        test_run(.kernel = chase, .global = {1}, FALX_ARGS(falx_ptr(at)));
        falx_copy(fixture.queue, &seen, last, sizeof seen, NULL, &err);
        assert_drains(fixture.queue);
        assert_int_equal(seen, 77);
    }
}

TEST(buf_5_a_range_is_honoured_or_refused) {
    falx_kernel *kernel = test_kernel(source, "add");
    size_t aligned = fixture.info->base_alignment / sizeof(int);
    falx_buffer *x = zeros(aligned + 8);
    add(fixture.queue, kernel, falx_use_range(x, FALX_READ_WRITE, aligned * 4, 32), 3, &err);
    assert_int_equal(test_peek(x, aligned - 1) * 10 + test_peek(x, aligned), 3);

    add(fixture.queue, kernel, falx_use_range(x, FALX_READ_WRITE, 4, 32), 4, &err);
    falx_queue_wait(fixture.queue, &err);
    if (test_has_memory(FALX_MEMORY_DEVICE))
        assert_int_equal(test_peek(x, 0) * 10 + test_peek(x, 1), 4);
    else assert_error(FALX_UNSUPPORTED, "base alignment");
}

TEST(usm_5_fills_take_any_pattern_at_any_offset) {
    enum { BYTES = 100000 };
    static char seen[BYTES], expected[BYTES];
    char pattern[128];
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (char)(i + 1);
    falx_buffer *buffer = zeros(BYTES / 4);
    memset(expected, 0, BYTES);
    static const size_t cases[][2] = {{0, 128}, {1, 4}, {256, 127}, {7, 3}, {64, 16}, {9, 1}};
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        size_t offset = cases[c][0], period = cases[c][1], bytes = (BYTES - 300) / period * period;
        falx_fill_strided(fixture.queue,
                          FALX_DESC(falx_fill_desc, NULL, pattern, period, {bytes, 1, 1},
                                    .buffer = buffer, .offset = offset),
                          NULL, &err);
        falx_buffer_read(fixture.queue, seen, buffer, 0, BYTES, NULL, &err);
        assert_drains(fixture.queue);
        for (size_t i = 0; i < bytes; i++) expected[offset + i] = pattern[i % period];
        assert_memory_equal(seen, expected, BYTES);
    }
}

TEST(que_2_ordinary_memory_is_read_after_earlier_writes_to_it) {
    falx_buffer *from = zeros(1), *to = zeros(1);
    int middle[2] = {0};
    for (int i = 1; i <= 50; i++) {
        test_set(fixture.queue, from, 0, 1, i, NULL);
        falx_buffer_read(fixture.queue, middle, from, 0, 4, NULL, &err);
        falx_copy(fixture.queue, middle + 1, middle, 4, NULL, &err);
        falx_buffer_write(fixture.queue, to, 0, middle + 1, 4, NULL, &err);
        assert_int_equal(test_peek(to, 0), i);
    }
}

TEST(arguments_that_repeat_and_then_change_all_arrive) {
    falx_kernel *kernel = test_kernel(source, "add");
    falx_buffer *x = zeros(8), *y = zeros(8);
    for (int i = 0; i < 16; i++)
        add(fixture.queue, kernel, whole(i / 4 % 2 ? x : y), 1 + i / 8 * 9 + (i == 15), &err);
    assert_int_equal(test_peek(x, 7), 45);
    assert_int_equal(test_peek(y, 7), 44);
}

enum { THREADS = 4, ROUNDS = 300 };

typedef struct team {
    falx_kernel *kernel;
    falx_queue *queues[THREADS];
    falx_buffer *buffers[THREADS];
} team;

static void add_own_number(size_t index, void *user) {
    const team *t = user;
    for (int i = 0; i < ROUNDS; i++)
        add(t->queues[index], t->kernel, whole(t->buffers[index]), (int)index + 1, NULL);
}

TEST(gen_2_threads_share_a_kernel) {
    team t = {test_kernel(source, "add")};
    for (int i = 0; i < THREADS; i++) t.queues[i] = test_queue(0), t.buffers[i] = zeros(8);
    test_in_parallel(THREADS, add_own_number, &t);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(test_peek(t.buffers[i], 7), ROUNDS * (i + 1));
}

TEST(graph_7_replays_on_one_queue_and_on_several) {
    falx_kernel *kernel = test_kernel(source, "add");
    falx_buffer *x = zeros(8), *y = zeros(8);
    falx_record_begin(fixture.queue, &err);
    for (int i = 1; i <= 10; i++) add(fixture.queue, kernel, whole(i % 2 ? x : y), i, &err);
    falx_plan *plan = test_keep_plan(falx_record_end(fixture.queue, &err));
    falx_queue *other = test_queue(FALX_QUEUE_PROFILING);
    for (int i = 0; i < 20; i++) falx_replay(i / 5 % 2 ? other : fixture.queue, plan, NULL, &err);
    assert_int_equal(test_peek(x, 7), 20 * 25);
    assert_int_equal(test_peek(y, 7), 20 * 30);
}

/* ---- Programs -------------------------------------------------------------------------------- */

static falx_program *object(const char *text, const char *options) {
    falx_program *program =
        falx_program_create(fixture.device, FALX_DESC(falx_program_desc, .opencl_c = text), &err);
    falx_program_compile(program, options, &err);
    return test_keep_program(program);
}

static int result_of(falx_program *program) {
    falx_buffer *x = zeros(1);
    test_run(.kernel = falx_program_kernel(program, "k", &err), .global = {1}, FALX_ARGS(whole(x)));
    return test_peek(x, 0);
}

static const char caller[] = "int f(int); kernel void k(global int *x) { *x = f(N); }";
static const char callee[] = "int f(int a) { return a * N; }";

TEST(prg_3_objects_link_with_their_own_options_and_can_be_saved) {
    falx_program *a = object(caller, "'-DN=(2 + 4)' -cl-std=cl1.2"),
                 *b = object(callee, "-DN -UN -D N=7");
    falx_program *linked =
        test_keep_program(falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(a, b)), &err));
    assert_int_equal(result_of(linked), 42);

    size_t bytes = 0;
    const void *code = falx_program_binary(linked, &bytes, &err);
    assert_int_equal(result_of(test_keep_program(falx_build(
                         fixture.device,
                         FALX_DESC(falx_program_desc, .code = code, .code_bytes = bytes), &err))),
                     42);

    falx_program_release(falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(a)), &err));
    assert_error(FALX_BUILD, "\"f\" is used but not defined");
}

TEST(prg_7_functions_link_dynamically) {
    falx_program *open = test_keep_program(
        falx_build(fixture.device,
                   FALX_DESC(falx_program_desc, .opencl_c = caller, .options = "-DN=3",
                             .flags = FALX_BUILD_OPEN_SYMBOLS),
                   &err));
    falx_program_link_dynamic((falx_program *[]){open, test_program(callee, "-DN=5")}, 2, &err);
    assert_int_equal(result_of(open), 15);
}

TEST(the_driver_needs_no_header_files) {
    assert_int_equal(result_of(test_program(
                         "#include \"grid.h\"\nkernel void k(global int *x) { *x = GROUP > 1; }",
                         "-I ../examples/poisson")),
                     1);
}

TEST(a_variable_has_an_address_where_the_device_says_so) {
    falx_program *program = test_program(
        "constant int v[] = {8, 0}; kernel void k(global int *x) { *x = v[*x]; }", NULL);
    assert_int_equal(result_of(program), 8);
    void *v = falx_program_variable(program, "v", NULL, &err);
    if (!(fixture.info->features & FALX_FEATURE_VARIABLES)) {
        assert_error(FALX_UNSUPPORTED, "where variables are");
        return;
    }
    falx_copy(fixture.queue, v, &(int){9}, sizeof(int), NULL, &err);
    assert_int_equal(result_of(program), 9);
}

TEST(spirv_is_refused_by_name_where_the_driver_takes_none) {
    const falx_translation *spirv =
        test_translate(FALX_DESC(falx_program_desc, .opencl_c = source), "spirv");
    assert_ok();
    falx_program_release(falx_build(
        fixture.device,
        FALX_DESC(falx_program_desc, .code = spirv->code, .code_bytes = spirv->code_bytes), &err));
    if (!(fixture.info->features & FALX_FEATURE_SPIRV))
        assert_error(FALX_UNSUPPORTED, "takes only OpenCL C");
}

TEST(prg_5_what_only_the_driver_refuses_comes_with_its_log) {
    if (fixture.info->features & FALX_FEATURE_SPIRV) skip();
    assert_refused(
        falx_build(
            fixture.device,
            FALX_DESC(
                falx_program_desc,
                .opencl_c =
                    "#ifndef __SPIR__\n#error not_for_this_driver\n#endif\nkernel void k() {}"),
            &err),
        FALX_BUILD, "not_for_this_driver");
}

/* ---- Sub-devices ----------------------------------------------------------------------------- */

TEST(a_part_runs_its_parents_kernels) {
    falx_device *parts[2];
    const char *version = falx_platform_describe(fixture.info->platform, &err)->version;
    if (fixture.info->compute_units < 2) skip();
    if (!falx_device_partition(fixture.device, FALX_DESC(falx_partition_desc, FALX_COUNTS(1, 1)),
                               parts, 2, &err)) {
        assert_null(strstr(version, "PoCL"));
        assert_error(FALX_UNSUPPORTED, "its driver");
        return;
    }
    falx_kernel *kernel = test_kernel(source, "add");
    falx_buffer *x = zeros(8);
    falx_device *parent = fixture.device;
    for (int i = 0; i < 2; i++) {
        assert_int_equal(falx_device_describe(parts[i], &err)->compute_units, 1);
        fixture.device = parts[i];
        falx_queue *queue = test_queue(0);
        fixture.device = parent;
        add(queue, kernel, whole(x), 2, &err);
    }
    assert_int_equal(test_peek(x, 7), 4);
}
