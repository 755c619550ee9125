/* Seeded kernels, whose wide entry points must give what the plain code does. */
#include "common.h"
#include "compiler/interface.h"

enum { KERNELS = 40, COLUMNS = 23 * 64, ROWS = 800, ITEMS = COLUMNS * ROWS, WORDS = 2 * ITEMS + 1 };

static uint64_t seed;
static FILE *text;

static unsigned below(size_t limit) { return (unsigned)test_below(&seed, limit); }

#define PICK(list, count) fprintf(text, " K = %u; %s", below(97), (list)[below(count)])
#define COUNT(list) (sizeof(list) / sizeof *(list))

static void write_condition(void) {
    static const char *const conditions[] = {
        "x > K", "x < w - K",  "y > 0 && x > 0",   "u & 1",
        "a & 1", "b % 5 == 0", "x % 3 && y < 700", "__builtin_expect(a % 999 == 0, 0)"};
    fprintf(text, " K = %u; if (%s)", below(97), conditions[below(COUNT(conditions))]);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void write_statement(int depth) {
    static const char *const simple[] = {
        "a = a * K + in[i + K];",
        "b += in[K] ^ a >> 3;",
        "if (b & 3) a += in[i] / (b & 3);",
        "a += ((global const uint4 *)in)[i / 4].z + ((global const uchar *)in)[i];",
        "b += as_uint(sqrt((float)(a & 0xffff)) / (K + u) + sin((float)(a >> K % 32)));",
        "for (uint j = x % 7; j < K; j += u) a = 3 * a + in[i + j];",
        "out[2 * i] = a + K;",
        "b += out[2 * i];",
        "atomic_add(total, a);",
    };
    unsigned kind = depth ? below(8) : 7;
    if (kind > 3) {
        PICK(simple, COUNT(simple));
        return;
    }
    if (kind == 3) fputs(" for (uint round = 0; round < u; round++)", text);
    else write_condition();
    for (unsigned way = 0; way <= (kind == 0); way++) {
        fputs(way ? " else {" : " {", text);
        for (unsigned count = 1 + below(2); count--;) write_statement(depth - 1);
        fputs(" }", text);
    }
}

#define BARRIER " barrier(CLK_LOCAL_MEM_FENCE); "

static void write_kernel(int number, bool grouped) {
    static const char *const together[] = {
        "own[l] = a;" BARRIER "b += own[(l + K) % 128] + own[5];" BARRIER,
        "given[l] = b;" BARRIER "a ^= given[127 - l];" BARRIER,
        "a += work_group_scan_inclusive_add(b) + sub_group_shuffle_xor(a, 3);",
        "if (l == 0) b += in[i + 1]; if (l == 63) b -= in[i + K];",
        "a += get_group_id(0) * K + get_group_id(1) * get_num_groups(0) + get_local_size(0);",
    };
    fprintf(text,
            "kernel void k%d(global uint *out, global const uint *in, global uint *total, uint u,"
            " int w%s) { PLAIN;"
            " int x = get_global_id(0) - 3, y = get_global_id(1) - 2, i = y * w + x;"
            " uint a = in[i], b = x, K;",
            number, grouped ? ", local uint *given" : "");
    if (grouped) fputs(" local uint own[128]; int l = get_local_linear_id();", text);
    for (unsigned count = 1 + below(4); count--;) {
        write_statement(2);
        if (grouped) PICK(together, COUNT(together));
        else if (!below(4)) write_condition(), fputs(" return;", text);
    }
    fputs(" out[2 * i + 1] = a + b; }\n", text);
}

/* The odd kernels see their groups. Memory of its own keeps a kernel from being widened. */
static char *generate(bool plain) {
    char *source = NULL;
    size_t bytes = 0;
    text = open_memstream(&source, &bytes);
    fprintf(text, "#define PLAIN %s\n", plain ? "volatile int kept[2]; kept[u & 1] = 0" : "");
    seed = 1;
    for (int number = 0; number < KERNELS; number++) write_kernel(number, number % 2);
    fclose(text);
    return test_keep(source, free);
}

static size_t count_wide(const char *ptx) {
    size_t count = 0;
    assert_ok();
    for (const char *at = ptx; (at = strstr(at + 1, ".entry " PTX_WIDE_PREFIX));) count++;
    return count;
}

TEST_ONCE(many_are_widened_and_assemble) {
    const char *ptx = ptx_of(generate(false), "sm_90");
    assert_assembles(ptx);
    assert_in_range(count_wide(ptx), KERNELS / 3, KERNELS - 1);
    assert_int_equal(count_wide(ptx_of(generate(true), "sm_90")), 0);
}

static void run(falx_program *program, int number, uint32_t *out, const uint32_t *in) {
    char name[16];
    snprintf(name, sizeof name, "k%d", number);
    int grouped = number % 2, width = grouped ? COLUMNS : COLUMNS - number - 1;
    falx_arg args[] = {falx_ptr(out),
                       falx_ptr((void *)in),
                       falx_ptr(out + WORDS - 1),
                       falx_u32(3 + number / 2 % 2),
                       falx_i32(width),
                       falx_local(128 * 4)};
    falx_fill(fixture.queue, out, "\1", 1, WORDS * sizeof *out, NULL, &err);
    test_run(.kernel = falx_program_kernel(program, name, &err), .offset = {3, 2},
             .global = {width, ROWS - !grouped}, .local = {grouped ? 64 : 0, grouped ? 2 : 0},
             .args = args, .arg_count = 5 + grouped);
}

/* GRAPH-38 */
TEST(wide_blocks_give_the_same_bits) {
    need_gpu();
    static uint32_t results[2][WORDS];
    uint32_t *in = test_alloc(FALX_MEMORY_DEVICE, WORDS, 4);
    uint32_t *out = test_alloc(FALX_MEMORY_DEVICE, WORDS, 4);
    for (size_t i = 0; i < WORDS; i++) results[0][i] = (uint32_t)test_random(&seed);
    falx_copy(fixture.queue, in, results[0], sizeof results[0], NULL, &err);
    falx_program *programs[] = {test_program(generate(false), "-cl-std=CL3.0"),
                                test_program(generate(true), "-cl-std=CL3.0")};
    for (int number = 0; number < KERNELS; number++) {
        for (int plain = 0; plain < 2; plain++) {
            run(programs[plain], number, out, in);
            falx_copy(fixture.queue, results[plain], out, sizeof results[0], NULL, &err);
            falx_queue_wait(fixture.queue, &err);
        }
        assert_ok();
        if (memcmp(results[0], results[1], sizeof results[0]) != 0) fail_msg("k%d differs", number);
    }
}
