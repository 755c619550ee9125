/* What only a real GPU can show. Every test skips elsewhere. */
#include <stdatomic.h>

#include "common.h"

/* Stores its block's and thread's index, plus what the function `bias` returns. */
#define CALLER                                                                                   \
    ".visible .entry mark(.param .u8 pad, .param .u64 out) {\n"                                  \
    "  .reg .u32 %i, %n, %t, %b; .reg .u64 %p, %o; .param .u32 got;\n"                           \
    "  ld.param.u64 %p, [out]; mov.u32 %i, %ctaid.x; mov.u32 %n, %ntid.x; mov.u32 %t, %tid.x;\n" \
    "  mad.lo.u32 %i, %i, %n, %t; mul.wide.u32 %o, %i, 4; add.u64 %p, %p, %o;\n"                 \
    "  call (got), bias, (); ld.param.u32 %b, [got]; add.u32 %i, %i, %b;\n"                      \
    "  st.u32 [%p], %i; ret; }\n"
#define BIAS ".visible .func (.param .u32 r) bias() { st.param.u32 [r], 7; ret; }\n"

static const char whole[] = PTX_PRELUDE BIAS CALLER;
static const char importer[] = PTX_PRELUDE ".extern .func (.param .u32 r) bias();\n" CALLER;
static const char exporter[] = PTX_PRELUDE BIAS;

static void assert_marks(falx_program *program) {
    assert_ok();
    int *out = test_alloc(FALX_MEMORY_SHARED, 1001, sizeof *out);
    test_run(.kernel = falx_program_kernel(program, "mark", &err), .global = {1000},
             FALX_ARGS(falx_u8(0), falx_ptr(out)));
    falx_program_release(program);
    for (int i = 0; i < 1000; i++) assert_int_equal(out[i], i + 7);
    assert_int_equal(out[1000], 0);
}

/* PRG-2, PRG-5 */
TEST(a_vendors_ptx_runs_or_gives_the_drivers_log) {
    need_gpu();
    assert_marks(build_code(whole, strlen(whole)));
    static const char bad[] = PTX_PRELUDE ".visible .entry k() { frobnicate; }";
    assert_refused(build_code(bad, strlen(bad)), FALX_BUILD, "frobnicate");
    assert_refused(build_code(importer, strlen(importer)), FALX_BUILD, "bias");
}

typedef struct binary {
    char bytes[1 << 16];
    size_t size;
} binary;

/* Has the toolkit turn PTX into a cubin, relocatable or not, or into a fatbin. */
static void assemble(const char *ptx, char *form, binary *out) {
    char path[] = "/tmp/falx-test-XXXXXX", architecture[32];
    int made = mkstemp(path);
    if (made < 0) abort();
    close(made);
    snprintf(architecture, sizeof architecture, "-arch=%s", fixture.info->architecture);
    char *cubin[] = {"ptxas", architecture, "/dev/stdin", "-o", path, form, NULL};
    char *fatbin[] = {"fatbinary", "--create", path, "--image3=kind=ptx,sm=70,file=/dev/stdin",
                      NULL};
    int status = run_tool(form && !strcmp(form, "fatbin") ? fatbin : cubin, ptx);
    FILE *file = fopen(path, "r");
    if (!file) abort();
    out->size = fread(out->bytes, 1, sizeof out->bytes, file);
    fclose(file);
    unlink(path);
    if (status < 0) skip();
    assert_int_equal(status, 0);
}

/* PRG-2 */
TEST(cubins_and_fatbins_run_and_no_cut_one_crashes) {
    need_gpu();
    static binary code;
    char *forms[] = {NULL, "fatbin"};
    for (int i = 0; i < 2; i++) {
        assemble(whole, forms[i], &code);
        assert_marks(build_code(code.bytes, code.size));
        for (size_t size = 64; size < code.size; size += 97)
            assert_refused(build_code(code.bytes, size), FALX_BUILD, "cut short");
    }
}

/* PRG-1, PRG-6 */
TEST(relocatable_cubins_link) {
    need_gpu();
    static binary code;
    falx_program *parts[2];
    for (int i = 0; i < 2; i++) {
        assemble(i ? exporter : importer, "--compile-only", &code);
        parts[i] = falx_program_create(
            fixture.device,
            FALX_DESC(falx_program_desc, .code = code.bytes, .code_bytes = code.size), &err);
    }
    assert_marks(
        falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(parts[0], parts[1])), &err));
    falx_program_release(
        falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(parts[1], parts[1])), &err));
    assert_error(FALX_BUILD, "bias");
    assert_refused(falx_program_build(parts[0], NULL, &err), FALX_BUILD, "bias");
    falx_program_release(parts[0]);
    falx_program_release(parts[1]);
}

TEST(ptx_that_falx_wrote_runs) {
    need_gpu();
    const char *ptx = ptx_of(
        "kernel void mark(uchar c, global int *out) { out[get_global_id(0)] = get_global_id(0) + "
        "7; }",
        "sm_75");
    assert_ok();
    assert_marks(build_code(ptx, strlen(ptx)));
}

TEST(ranges_may_pass_the_grids_limits) {
    need_gpu();
    falx_kernel *kernel = test_kernel(
        "kernel void k(global ulong *sums, uint d, ulong step) { ulong id = get_global_id(d);"
        "  if (id % step == 0) { atom_add(sums, 1); atom_add(sums + 1, id); } }",
        "k");
    for (uint32_t d = 0; d < 3; d++) {
        uint64_t *sums = test_alloc(FALX_MEMORY_SHARED, 2, sizeof *sums);
        uint64_t step = d ? 101 : 1 << 20, hits = d ? 200000 : 5000;
        falx_launch_desc desc = {
            sizeof desc, kernel, {1, 1, 1}, FALX_ARGS(falx_ptr(sums), falx_u32(d), falx_u64(step))};
        desc.offset[d] = step;
        desc.global[d] = step * hits - 3; /* The last group overhangs another multiple. */
        falx_launch(fixture.queue, &desc, NULL, &err);
        falx_queue_wait(fixture.queue, &err);
        assert_ok();
        assert_int_equal(sums[0], hits);
        assert_int_equal(sums[1], step * hits * (hits + 1) / 2);
    }
}

TEST(pitches_may_pass_2_gib) {
    need_gpu();
    size_t pitch = ((size_t)1 << 31) + 5;
    char *memory = test_alloc(FALX_MEMORY_DEVICE, pitch + 2, 1), last[2];
    falx_copy_strided(fixture.queue,
                      FALX_DESC(falx_strided_desc, .to = memory, .from = "abcd",
                                .extent = {2, 2, 1}, .to_pitch = {pitch}),
                      NULL, &err);
    falx_copy(fixture.queue, last, memory + pitch, 2, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_memory_equal(last, "cd", 2);
}

TEST(all_of_local_memory_can_be_used) {
    need_gpu();
    falx_kernel *kernel = test_kernel(
        "kernel void k(global int *out, local int *l, int n) { local char own[5];"
        "  own[n % 5] = 1; for (int i = get_local_id(0); i < n; i += 64) l[i] = i;"
        "  barrier(CLK_LOCAL_MEM_FENCE); *out = l[n - 1] + own[out[1] + n % 5]; }",
        "k");
    int *out = test_alloc(FALX_MEMORY_SHARED, 2, sizeof *out);
    size_t bytes =
        fixture.info->local_memory_bytes - falx_kernel_describe(kernel, &err)->local_bytes;
    test_run(.kernel = kernel, .global = {64}, .local = {64},
             FALX_ARGS(falx_ptr(out), falx_local(bytes), falx_i32((int)bytes / 4)));
    assert_int_equal(*out, bytes / 4);
}

/* A warp's threads leave a contended loop at different times, and need not wait for each other.
 * Each body scatters them, and then says who must be present at each collective. */
TEST(sub_groups_meet_again_after_diverging) {
    need_gpu();
    static const char *const bodies[] = {
        "SCATTER; EXPECT(~0U);",
        "for (int i = 0; i < n; i++) { if (lane % 3 != i % 3) SCATTER; EXPECT(~0U); }",
        "if (lane & 1) { SCATTER; EXPECT(0xaaaaaaaa); } else SCATTER; EXPECT(~0U);",
        "if (lane >= 20) return; SCATTER; EXPECT(0xfffff);",
        "for (uint i = 0; i <= lane; i++) { SCATTER; EXPECT(~0U << i); } EXPECT(~0U);",
        "for (int i = 0; i < n; i++) { if (lane & 2) { SCATTER; if (*lock < 0) return; }"
        "  EXPECT(~0U); }",
        "for (int i = 0; i < n; i++) { if (lane < 16) { SCATTER; if (lane == i) break; }"
        "  EXPECT(~1U << i); } EXPECT(~0U);",
        "for (int i = 0; i < n; i++) { if (lane == i) continue; SCATTER; EXPECT(~(1U << i)); }",
        "switch (lane % 4) { case 0: SCATTER; case 1: EXPECT(0x33333333); break;"
        "  case 2: SCATTER; break; } EXPECT(~0U);",
    };
    int *lock = test_alloc(FALX_MEMORY_DEVICE, 1, 4), *wrong = test_alloc(FALX_MEMORY_SHARED, 1, 4);
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        char source[1024];
        snprintf(
            source, sizeof source,
            "#define SCATTER for (int x = *lock; atomic_cmpxchg(lock, x, x + 1) != x; x = *lock)\n"
            "#define EXPECT(lanes) atomic_or(wrong, (sub_group_ballot(1).x != (lanes)) | "
            "  (sub_group_non_uniform_reduce_add(1) != popcount((uint)(lanes))) << 1)\n"
            "kernel void k(volatile global int *lock, global int *wrong, int n) {"
            "  uint lane = get_sub_group_local_id(); %s }",
            bodies[i]);
        test_run(.kernel = falx_program_kernel(test_program(source, "-cl-std=CL3.0"), "k", &err),
                 .global = {256}, .local = {128},
                 FALX_ARGS(falx_ptr(lock), falx_ptr(wrong), falx_i32(9)));
        if (*wrong) fail_msg("work-items were missing in: %s", bodies[i]);
    }
}

/* Larger than one pass of the fill kernel's threads, and with both ends unaligned. */
TEST(large_fills_keep_their_phase) {
    need_gpu();
    enum { BYTES = 20 << 20 };
    unsigned char *device = test_alloc(FALX_MEMORY_DEVICE, BYTES, 1), pattern[128];
    unsigned char *host = test_alloc(FALX_MEMORY_HOST, BYTES, 1);
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (unsigned char)(i + 1);
    for (size_t period = 2; period <= 128; period += 9) {
        size_t start = period % 16, end = start + (BYTES - 99) / period * period;
        falx_fill(fixture.queue, device, "", 1, BYTES, NULL, &err);
        falx_fill(fixture.queue, device + start, pattern, period, (end - start) / period, NULL,
                  &err);
        falx_copy(fixture.queue, host, device, BYTES, NULL, &err);
        falx_queue_wait(fixture.queue, &err);
        assert_ok();
        assert_memory_equal(host + start, pattern, period);
        assert_int_equal(memcmp(host + start, host + start + period, end - start - period), 0);
        assert_int_equal(host[end] | (start ? host[start - 1] : 0), 0);
    }
}

/* QUE-3. The driver loads kernels lazily, and loading one can wait for those that are running. */
TEST(a_first_launch_does_not_wait_for_a_running_kernel) {
    need_gpu();
    falx_program *program = test_program(
        "kernel void spin(volatile global int *flag) { while (!*flag); }"
        "kernel void other(global int *x) { *x = 1; }",
        NULL);
    atomic_int *flag = test_alloc(FALX_MEMORY_HOST, 1, 4);
    char *device = test_alloc(FALX_MEMORY_DEVICE, 1 << 20, 1);
    falx_queue *second = test_queue(0);
    alarm(20);
    for (int i = 0; i < 2; i++)
        falx_launch(i ? second : fixture.queue,
                    FALX_DESC(falx_launch_desc, .global = {1},
                              .kernel = falx_program_kernel(program, i ? "other" : "spin", &err),
                              FALX_ARGS(falx_ptr(i ? (void *)device : (void *)flag))),
                    NULL, &err);
    falx_fill(second, device, "abc", 3, 300000, NULL, &err);
    *flag = 1;
    falx_queue_wait(fixture.queue, &err);
    falx_queue_wait(second, &err);
    alarm(0);
}

/* GRAPH-38. The driver's compiler would work these out by itself, were it to see the constants. */
TEST(approximations_are_the_same_for_constants) {
    need_gpu();
    enum { VALUES = 48, FUNCTIONS = 8 };
    static const char source[] =
        "#define ALL(x) (float8)(exp(x), exp2(x), rsqrt(x), tanh(x), native_recip(x),"
        "  native_sqrt(x), native_sin(x), native_log2(x))\n"
        "kernel void k(global float8 *out, float step) {"
        "  _Pragma(\"unroll\") for (int i = 1; i <= 48; i++) {"
        "    out[i - 1] = ALL(step * i); out[47 + i] = ALL(0.37f * i); } }";
    float *out = test_alloc(FALX_MEMORY_SHARED, 2 * VALUES * FUNCTIONS, sizeof *out);
    test_run(.kernel = test_kernel(source, "k"), .global = {1},
             FALX_ARGS(falx_ptr(out), falx_f32(0.37F)));
    assert_memory_equal(out, out + VALUES * FUNCTIONS, VALUES * FUNCTIONS * sizeof *out);
}

/* Left alone, the driver's compiler converts the sums to integers. */
TEST(the_low_bits_of_a_number_are_stored_as_they_are) {
    need_gpu();
    uint32_t *out = test_alloc(FALX_MEMORY_SHARED, 8, sizeof *out);
    test_run(.kernel = test_kernel(LOW_BITS, "k"), .global = {1},
             FALX_ARGS(falx_ptr(out), falx_f32(0x1.002468p0F), falx_f64(0x1.0000012345678p0)));
    static const uint32_t expected[] = {0x34, 0x1234, 0x12345678, 0x5678, 0x01, 0x3434};
    assert_memory_equal(out, expected, sizeof expected);
}

/* Of `div.full`, the driver's compiler makes (x as an integer) * (reciprocal * 3125 as a float). */
TEST(the_bits_of_quotients_can_be_multiplied_as_integers) {
    need_gpu();
    static const char source[] =
        "kernel void k(global float *x, float y) {"
        "  size_t i = get_global_id(0);"
        "  x[i] = as_float(as_uint(x[i] / y) * 3125);"
        "  x[i + 32] = as_float(as_uint(x[i + 32] / y) * 3125);"
        "}";
    static const char *const options[] = {"", "-cl-fast-relaxed-math"};
    for (int o = 0; o < 2; o++) {
        union bits {
            float real;
            uint32_t whole;
        } *x = test_alloc(FALX_MEMORY_SHARED, 64, sizeof *x);
        for (int i = 0; i < 64; i++) x[i].real = 4.0F * (float)i;
        test_run(.kernel = falx_program_kernel(test_program(source, options[o]), "k", &err),
                 .global = {32}, FALX_ARGS(falx_ptr(x), falx_f32(4)));
        for (int i = 0; i < 64; i++)
            assert_int_equal(x[i].whole, (union bits){(float)i}.whole * 3125);
    }
}

/* By then each queue launches through a graph, and those must not wait for each other. */
TEST(frequent_launches_keep_their_arguments_and_their_queues_apart) {
    need_gpu();
    enum { LAUNCHES = 600 };
    falx_kernel *kernel = test_kernel(
        "kernel void k(volatile global int *x, int own, int awaited) {"
        "  for (int tries = 0; !x[awaited] && !x[0]; tries++) if (tries > 20000000) x[0] = own;"
        "  x[own] = own;"
        "}",
        "k");
    int *x = test_alloc(FALX_MEMORY_DEVICE, 2 * LAUNCHES + 2, sizeof *x);
    falx_fill(fixture.queue, x + 1, &(int){1}, sizeof *x, 1, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    falx_queue *queues[] = {fixture.queue, test_queue(0)};
    /* From the middle on, a launch waits for the other queue's, which is issued after it. */
    for (int own = 2; own < 2 * LAUNCHES + 2; own++) {
        int awaited = own > LAUNCHES && own % 2 == 0 ? own + 1 : 1;
        falx_launch(queues[own % 2],
                    FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {1},
                              FALX_ARGS(falx_ptr(x), falx_i32(own), falx_i32(awaited))),
                    NULL, &err);
    }
    falx_queue_wait(queues[1], &err);
    const int *got = test_download(x, (2 * LAUNCHES + 2) * sizeof *x);
    for (int i = 0; i < 2 * LAUNCHES + 2; i++) assert_int_equal(got[i], i);
}

TEST(frequent_launches_wait_for_no_kernel) {
    need_gpu();
    falx_program *program = test_program(
        "kernel void await(volatile global int *x) {"
        "  for (int tries = 0; !x[0] && tries < 50000000; tries++) continue;"
        "  x[1] = x[0];"
        "}"
        "kernel void set(global int *x, int value) { *x = value; }"
        "typedef struct { int at[700]; } many;"
        "kernel void set_last(global int *x, many values) { *x = values.at[699]; }",
        NULL);
    falx_queue *other = test_queue(0);
    int *x = test_ints(FALX_MEMORY_DEVICE, 2);
    falx_launch(fixture.queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "await", &err),
                          .global = {1}, FALX_ARGS(falx_ptr(x))),
                NULL, &err);
    enum { RANGES = 400, EACH = 100 };
    int values[700] = {0};
    for (int i = 0; i < RANGES * EACH; i++) {
        bool large = i / EACH % 2;
        values[0] = i;
        values[699] = i == RANGES * EACH - 1;
        falx_launch(
            other,
            FALX_DESC(
                falx_launch_desc,
                .kernel = falx_program_kernel(program, large ? "set_last" : "set", &err),
                .global = {1 + (size_t)i / EACH}, .local = {1},
                FALX_ARGS(falx_ptr(x), large ? falx_bytes(values, sizeof values) : falx_i32(0))),
            NULL, &err);
    }
    falx_queue_wait(other, &err);
    assert_int_equal(*(const int *)test_download(x + 1, sizeof *x), 1);
}
