/* What surrounds a kernel: its range, its arguments, its variables and its address spaces. */
#include <string.h>

#include "language/support/number.h"
#include "support/harness.h"

TEST_BOTH_ROUTES(work_item_functions_take_any_dimension) {
    enum { X = 6, Y = 4, FIELDS = 8, WORDS = 4 * FIELDS + 2 };
    uint64_t *out = test_alloc(FALX_MEMORY_HOST, X * Y * WORDS, sizeof *out);
    test_run(.kernel = test_kernel("kernel void k(global ulong *out, uint dimensions) {"
                                   "  out += 34 * get_global_linear_id();"
                                   "  *out++ = get_work_dim(), *out++ = get_local_linear_id();"
                                   "  for (uint d = 0; d < dimensions; d++) {"
                                   "    *out++ = get_global_id(d), *out++ = get_local_id(d);"
                                   "    *out++ = get_group_id(d), *out++ = get_global_offset(d);"
                                   "    *out++ = get_global_size(d), *out++ = get_local_size(d);"
                                   "    *out++ = get_enqueued_local_size(d);"
                                   "    *out++ = get_num_groups(d);"
                                   "  }"
                                   "}",
                                   "k"),
             .global = {X, Y}, .local = {3, 2}, .offset = {1UL << 40, 7},
             FALX_ARGS(falx_ptr(out), falx_u32(4)));
    for (uint64_t i = 0; i < X * Y; i++) {
        uint64_t x = i % X, y = i / X;
        const uint64_t expected[4][FIELDS] = {
            {(1UL << 40) + x, x % 3, x / 3, 1UL << 40, X, 3, 3, 2},
            {7 + y, y % 2, y / 2, 7, Y, 2, 2, 2},
            {0, 0, 0, 0, 1, 1, 1, 1},
            {0, 0, 0, 0, 1, 1, 1, 1},
        };
        assert_int_equal(out[i * WORDS], 2);
        assert_int_equal(out[i * WORDS + 1], y % 2 * 3 + x % 3);
        assert_memory_equal(out + i * WORDS + 2, expected, sizeof expected);
    }
}

TEST_BOTH_ROUTES(structs_and_vectors_are_passed_by_value) {
    struct {
        char tag;
        double weight;
        short table[5];
        _Alignas(16) float corner[4];
        int *pointer;
    } settings = {3, 0.5, {10, 20, 30, 40, 50}, {1, 2, 3, 4}};
    struct __attribute__((packed)) {
        char a;
        int b;
    } packed = {1, 70000};
    enum { ITEMS = 40 };
    settings.pointer = test_alloc(FALX_MEMORY_HOST, ITEMS, sizeof(int));
    test_run(.kernel = test_kernel(
                 "typedef struct { char tag; double weight; short table[5]; float4 corner;"
                 "                 global int *pointer; } settings;"
                 "typedef struct __attribute__((packed)) { char a; int b; } packed;"
                 "settings changed(settings s, int i) { s.table[i % 5] += i; return s; }"
                 "kernel void k(char c, settings s, packed p, int3 v, half h) {"
                 "  int i = get_global_id(0);"
                 "  s.tag += i;"
                 "  s.pointer[i] = c + s.tag + changed(s, i).table[i % 5] * s.weight * 2"
                 "               + s.table[(i + 1) % 5] + s.corner.w + p.a + p.b + v.z + (int)h;"
                 "}",
                 "k"),
             .global = {ITEMS},
             FALX_ARGS(falx_i8(-1), falx_bytes(&settings, sizeof settings),
                       falx_bytes(&packed, sizeof packed), falx_bytes((int[4]){0, 0, 900}, 16),
                       falx_f16_bits((uint16_t)number_to_bits(HALF, 6))));
    for (int i = 0; i < ITEMS; i++)
        assert_int_equal(settings.pointer[i], -1 + 3 + i + settings.table[i % 5] + i +
                                                  settings.table[(i + 1) % 5] + 4 + 70001 + 906);
}

TEST_BOTH_ROUTES(program_scope_variables_last_and_are_shared_with_the_host) {
    falx_program *program = test_program(
        "constant struct { char name[4]; float2 value; } table[] = {{\"ab\", {1, 2}}, {\"c\", 4}};"
        "global int counter = 100, history[4];"
        "global int *global cursor = &history[1];"
        "kernel void count(void) { static global int calls; atomic_add(&counter, 1);"
        "                          if (!get_global_id(0)) *cursor++ = ++calls; }"
        "kernel void look(global int *out) {"
        "  constant int squares[] = {0, 1, 4, 9};"
        "  int i = get_global_id(0);"
        "  out[i] = counter + history[i] + squares[i] + table[i % 2].value.y + table[i / "
        "2].name[0];"
        "}",
        NULL);
    size_t bytes;
    void *counter = falx_program_variable(program, "counter", &bytes, &err);
    assert_ok();
    assert_int_equal(bytes, sizeof(int));
    int value, *out = test_alloc(FALX_MEMORY_HOST, 4, sizeof *out);
    for (int i = 0; i < 2; i++)
        test_run(.kernel = falx_program_kernel(program, "count", &err), .global = {50});
    falx_copy(fixture.queue, &value, counter, bytes, NULL, &err);
    const int replacement = 1000;
    falx_copy(fixture.queue, counter, &replacement, bytes, NULL, &err);
    test_run(.kernel = falx_program_kernel(program, "look", &err), .global = {4},
             FALX_ARGS(falx_ptr(out)));
    assert_int_equal(value, 200);
    assert_memory_equal(out, ((int[]){1002 + 'a', 1006 + 'a', 1008 + 'c', 1013 + 'c'}), 16);
}

TEST_BOTH_ROUTES(a_required_group_size_is_used_and_enforced) {
    falx_kernel *kernel = test_kernel(
        "__attribute__((reqd_work_group_size(4, 3, 1)))"
        "kernel void k(global int *out) {"
        "  *out = 10 * get_local_size(0) + get_local_size(1);"
        "}",
        "k");
    assert_memory_equal(falx_kernel_describe(kernel, NULL)->required_group_size,
                        ((uint32_t[]){4, 3, 1}), 12);
    int *out = test_alloc(FALX_MEMORY_HOST, 1, sizeof *out);
    test_run(.kernel = kernel, .global = {4, 3}, FALX_ARGS(falx_ptr(out)));
    assert_int_equal(*out, 43);
    assert_refused(falx_launch(fixture.queue,
                               FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {4, 3},
                                         .local = {2, 3}, FALX_ARGS(falx_ptr(out))),
                               NULL, &err),
                   FALX_INVALID, "require");
}

TEST_BOTH_ROUTES(barriers_in_loops_order_declared_and_launched_local_memory) {
    enum { GROUP = 100, ITEMS = 3 * GROUP, TURNS = 7 };
    int *out = test_alloc(FALX_MEMORY_HOST, ITEMS, sizeof *out);
    test_run(.kernel = test_kernel(
                 "void pass(local int *to, local int *from, int id) {"
                 "  to[id] = from[(id + 1) % 100];"
                 "  barrier(CLK_LOCAL_MEM_FENCE);"
                 "}"
                 "kernel void k(global int *out, local char *odd, local int *b, int turns) {"
                 "  local int a[100];"
                 "  int id = get_local_id(0), sum = 0;"
                 "  a[id] = get_global_id(0), odd[id % 3] = 1;"
                 "  work_group_barrier(CLK_LOCAL_MEM_FENCE);"
                 "  for (int t = 0; t < turns + get_group_id(0); t++) {"
                 "    if (t % 2) pass(a, b, id); else pass(b, a, id);"
                 "    sum += (t % 2 ? a : b)[id] * odd[t % 3];"
                 "  }"
                 "  out[get_global_id(0)] = sum;"
                 "}",
                 "k"),
             .global = {ITEMS}, .local = {GROUP},
             FALX_ARGS(falx_ptr(out), falx_local(3), falx_local(GROUP * sizeof(int)),
                       falx_i32(TURNS)));
    for (int i = 0; i < ITEMS; i++) {
        int sum = 0;
        for (int t = 1; t <= TURNS + i / GROUP; t++) sum += i / GROUP * GROUP + (i + t) % GROUP;
        assert_int_equal(out[i], sum);
    }
}

TEST_BOTH_ROUTES(generic_pointers_know_their_space) {
    enum { ITEMS = 30 };
    int *out = test_alloc(FALX_MEMORY_HOST, ITEMS, sizeof *out);
    test_run(.kernel = test_kernel(
                 "kernel void k(global int *out) {"
                 "  local int shared[30];"
                 "  int i = get_local_id(0), own = 3;"
                 "  out[i] = 1, shared[i] = 2;"
                 "  int *p = i % 3 == 0 ? (int *)&out[i] : i % 3 == 1 ? (int *)&shared[i] : &own;"
                 "  global int *g = to_global(p); local int *l = to_local(p);"
                 "  private int *o = to_private(p);"
                 "  out[i] = (g ? *g : 0) + 10 * (l ? *l : 0) + 100 * (o ? *o : 0) + 1000 * *p"
                 "         + 10000 * (get_fence(p) == CLK_LOCAL_MEM_FENCE);"
                 "}",
                 "k"),
             .global = {ITEMS}, .local = {ITEMS}, FALX_ARGS(falx_ptr(out)));
    for (int i = 0; i < ITEMS; i++) assert_int_equal(out[i], ((int[]){1001, 12020, 3300})[i % 3]);
}

TEST_BOTH_ROUTES(async_copies_gather_and_scatter) {
    enum { ELEMENTS = 50, ROOM = 3 * ELEMENTS * 128 };
    falx_program *program = test_program(
        "#define COPY(T) kernel void copy_##T(global T *in, global T *out) {"
        "  local T tile[100];"
        "  prefetch(in, 50);"
        "  event_t events[2] = {async_work_group_strided_copy(tile, in, 50, 3, 0)};"
        "  events[1] = async_work_group_copy(tile + 50, in, 25, 0);"
        "  async_work_group_copy(tile + 75, in + 25, 25, events[1]);"
        "  wait_group_events(2, events);"
        "  event_t e = async_work_group_strided_copy(out, tile, 50, 2, 0);"
        "  async_work_group_copy(out + 100, tile + 50, 50, e);"
        "  wait_group_events(1, &e);"
        "}\n"
        "COPY(char) COPY(half) COPY(float) COPY(short3) COPY(double16)",
        NULL);
    static const struct {
        const char *name;
        size_t bytes;
    } types[] = {{"char", 1}, {"half", 2}, {"float", 4}, {"short3", 8}, {"double16", 128}};
    static const char zeros[128];
    char *in = test_alloc(FALX_MEMORY_HOST, ROOM, 1), *out = test_alloc(FALX_MEMORY_HOST, ROOM, 1);
    uint64_t seed = 1;
    for (size_t i = 0; i < ROOM; i++) in[i] = (char)test_random(&seed);
    for (size_t t = 0; t < COUNT(types); t++) {
        size_t bytes = types[t].bytes;
        memset(out, 0, ROOM);
        test_run(.kernel = falx_program_kernel(program, text("copy_%s", types[t].name), &err),
                 .global = {7, 3}, .local = {7, 3}, FALX_ARGS(falx_ptr(in), falx_ptr(out)));
        for (size_t i = 0; i < ELEMENTS; i++) {
            assert_memory_equal(out + 2 * i * bytes, in + 3 * i * bytes, bytes);
            assert_memory_equal(out + (2 * i + 1) * bytes, zeros, bytes);
        }
        assert_memory_equal(out + 2 * ELEMENTS * bytes, in, ELEMENTS * bytes);
    }
}

TEST(a_function_of_the_users_may_have_a_built_ins_name) {
    float *out = test_alloc(FALX_MEMORY_HOST, 2, sizeof *out);
    test_run(.kernel = test_kernel(
                 "__attribute__((overloadable)) float fmin(float a, float b) { return 42; }"
                 "kernel void k(global float *x) { x[0] = fmin(x[0], 1); x[1] = min(x[1], 1.0f); }",
                 "k"),
             .global = {1}, FALX_ARGS(falx_ptr(out)));
    assert_memory_equal(out, ((float[]){42, 0}), 2 * sizeof *out);
}

TEST(an_overload_that_opencl_lacks_is_named_as_undefined) {
    static const char *const declarations[][2] = {
        {"float sin(float, float)", "sin(*x, *x)"},
        {"int cos(float)", "cos(*x)"},
        {"float vload4(float)", "vload4(*x)"},
        {"float select(float, int, float)", "select(*x, 1, *x)"},
        {"float atomic_and(global float *, float)", "atomic_and(x, *x)"},
        {"float sub_group_reduce_xor(float)", "sub_group_reduce_xor(*x)"},
    };
    for (size_t i = 0; i < COUNT(declarations); i++) {
        const char *call = declarations[i][1];
        const char *source = text(
            "__attribute__((overloadable)) %s;"
            "kernel void k(global float *x) { *x = %s; }",
            declarations[i][0], call);
        assert_refused(
            falx_build(fixture.device, FALX_DESC(falx_program_desc, .opencl_c = source), &err),
            FALX_BUILD, text("%.*s", (int)strcspn(call, "("), call));
    }
}
