/* Random chains of copies and fills among all kinds of memory, with no wait between them, against
 * a sequential model. The shapes include those that the driver cannot do in one call. */
#include "common.h"

enum { KINDS = 4, BYTES = 1 << 20, STEPS = 40 };

static char ordinary[BYTES], model[KINDS][BYTES], result[BYTES];
static char *memory[KINDS];
static uint64_t seed;

static size_t below(size_t limit) { return test_below(&seed, limit); }

static void choose_pitches(const size_t extent[3], size_t pitch[2]) {
    bool wide = extent[1] * extent[2] <= 6 && below(2);
    pitch[0] = extent[0] + below(3) * below(40) + (wide ? STAND_IN_MAX_PITCH : 0);
    pitch[1] = pitch[0] * (extent[1] + below(2)) + (below(2) ? 0 : below(50));
}

static void fill_somewhere(void) {
    static const size_t periods[] = {1, 2, 3, 4, 6, 8, 12, 16, 127, 128};
    size_t period = periods[below(10)], kind = below(KINDS);
    size_t start = below(2) ? 16 * below(64) : below(1024);
    char pattern[128];
    for (size_t i = 0; i < period; i++) pattern[i] = (char)below(256);
    falx_fill_desc fill = {sizeof fill,
                           memory[kind] + start,
                           pattern,
                           period,
                           {period * (1 + below(below(2) ? 4 : 24)), 1 + below(30), 1 + below(4)}};
    if (below(2)) fill.extent[1] = fill.extent[2] = 1;
    if (fill.extent[1] * fill.extent[2] == 1 && below(2))
        fill.extent[0] = period * (1 + below(BYTES / 2 >> (64 - __builtin_clzll(period))));
    choose_pitches(fill.extent, fill.pitch);
    falx_fill_strided(fixture.queue, &fill, NULL, &err);
    for (size_t z = 0; z < fill.extent[2]; z++)
        for (size_t y = 0; y < fill.extent[1]; y++)
            for (size_t x = 0; x < fill.extent[0]; x += period)
                memcpy(model[kind] + start + z * fill.pitch[1] + y * fill.pitch[0] + x, pattern,
                       period);
}

static void copy_somewhere(void) {
    size_t to = below(KINDS), from = (to + 1 + below(KINDS - 1)) % KINDS;
    size_t to_start = below(1024), from_start = below(1024);
    falx_strided_desc copy = {sizeof copy,
                              memory[to] + to_start,
                              memory[from] + from_start,
                              {1 + below(500), 1 + below(3) * below(8), 1 + below(3) * below(8)}};
    if (!below(4)) memcpy(copy.extent, (size_t[]){1 + below(BYTES / 4), 1, 1}, sizeof copy.extent);
    choose_pitches(copy.extent, copy.to_pitch);
    choose_pitches(copy.extent, copy.from_pitch);
    falx_copy_strided(fixture.queue, &copy, NULL, &err);
    copy_rows(model[to] + to_start, copy.to_pitch, model[from] + from_start, copy.from_pitch,
              copy.extent);
}

static void hint_somewhere(void) {
    const char *start = memory[1 + below(KINDS - 1)] + below(BYTES / 2);
    if (below(2)) falx_prefetch(fixture.queue, start, below(BYTES / 2), NULL, &err);
    else falx_advise(fixture.queue, start, below(BYTES / 2), (falx_advice)below(4), NULL, &err);
}

/* QUE-2, USM-5 */
TEST(chains_of_transfers_match_a_sequential_model) {
    need_cuda();
    memory[FALX_MEMORY_UNKNOWN] = ordinary;
    for (falx_memory_kind kind = 1; kind < KINDS; kind++) memory[kind] = test_alloc(kind, BYTES, 1);

    for (uint64_t round = 0; round < 20; round++) {
        seed = round;
        for (size_t kind = 0; kind < KINDS && !round; kind++) {
            for (size_t i = 0; i < BYTES; i++) model[kind][i] = (char)below(256);
            falx_copy(fixture.queue, memory[kind], model[kind], BYTES, NULL, &err);
            falx_queue_wait(fixture.queue, &err);
        }
        for (int step = 0; step < STEPS; step++) {
            size_t choice = below(8);
            (choice < 5 ? copy_somewhere : choice < 7 ? fill_somewhere : hint_somewhere)();
        }
        for (size_t kind = 0; kind < KINDS; kind++) {
            falx_copy(fixture.queue, result, memory[kind], BYTES, NULL, &err);
            falx_queue_wait(fixture.queue, &err);
            assert_ok();
            if (memcmp(result, model[kind], BYTES) != 0)
                fail_msg("memory of kind %zu is wrong after round %d", kind, (int)round);
        }
    }
}

/* A box that ends at the very end of its allocation, short of a whole last row and slice. */
TEST(a_strided_copy_may_end_with_its_allocation) {
    need_cuda();
    enum { WHOLE = 64 << 20, SPAN = 2 * 4096 + 256 + 3 };
    char *device = test_alloc(FALX_MEMORY_DEVICE, WHOLE, 1), last[3];
    falx_copy_strided(
        fixture.queue,
        FALX_DESC(falx_strided_desc, .to = device + WHOLE - SPAN, .from = "abcdefghijklmnopqr",
                  .extent = {3, 2, 3}, .to_pitch = {256, 4096}),
        NULL, &err);
    falx_copy(fixture.queue, last, device + WHOLE - 3, 3, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_ok();
    assert_memory_equal(last, "pqr", 3);
}

/* More rows, and then more slices, than one launch of the fill kernel has. */
TEST(a_fill_may_have_millions_of_rows_or_slices) {
    need_cuda();
    enum { ROWS = 1100000 };
    char (*host)[3] = test_alloc(FALX_MEMORY_HOST, ROWS + 1, 3);
    for (size_t d = 0; d < 2; d++) {
        falx_fill_desc fill = {sizeof fill, &host[0][d], d ? "b" : "a", 1, {1, 1, 1}, {3}};
        fill.extent[1 + d] = ROWS;
        falx_fill_strided(fixture.queue, &fill, NULL, &err);
    }
    falx_queue_wait(fixture.queue, &err);
    assert_ok();
    assert_memory_equal(host[0], "ab", 3);
    assert_int_equal(memcmp(host[0], host[1], (ROWS - 1) * sizeof *host), 0);
    assert_memory_equal(host[ROWS], "\0\0", 3);
}
