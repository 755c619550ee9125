/* Copies, fills and hints, each compared with the same done by hand. None needs a kernel. */
#include <stdlib.h>
#include <string.h>

#include "support/gate.h"

enum { BYTES = 600000, KINDS = FALX_MEMORY_SHARED + 1 };

/* Random bytes in memory of some kind, or ordinary memory, beside what they should be. */
typedef struct area {
    char *memory;
    char *model;
} area;

static area area_create(falx_memory_kind kind, uint64_t *seed) {
    area a = {kind ? test_alloc(kind, BYTES, 1) : test_keep(malloc(BYTES), free),
              test_keep(malloc(BYTES), free)};
    for (size_t i = 0; i < BYTES; i++) a.model[i] = (char)test_random(seed);
    falx_copy(fixture.queue, a.memory, a.model, BYTES, NULL, &err);
    assert_drains(fixture.queue);
    return a;
}

static void assert_as_modelled(area a) {
    static char seen[BYTES];
    falx_copy(fixture.queue, seen, a.memory, BYTES, NULL, &err);
    assert_drains(fixture.queue);
    assert_true(memcmp(seen, a.model, BYTES) == 0);
}

/* From one to `most`, and as often tiny as large. */
static size_t any_size(size_t most, uint64_t *seed) {
    return 1 + test_below(seed, 1 + (most - 1) / ((size_t)1 << test_below(seed, 4) * 5));
}

static void copy_plain(area to, area from, uint64_t *seed) {
    size_t bytes = any_size(BYTES, seed);
    size_t to_offset = test_below(seed, BYTES - bytes + 1);
    size_t from_offset = test_below(seed, BYTES - bytes + 1);
    falx_copy(fixture.queue, to.memory + to_offset, from.memory + from_offset, bytes, NULL, &err);
    memcpy(to.model + to_offset, from.model + from_offset, bytes);
}

static void copy_strided(area to, area from, uint64_t *seed) {
    falx_strided_desc d = {
        sizeof d,
        to.memory + test_below(seed, 99),
        from.memory + test_below(seed, 99),
        {1 + test_below(seed, 900), 1 + test_below(seed, 60), 1 + test_below(seed, 8)}};
    size_t *pitches[] = {d.to_pitch, d.from_pitch};
    for (int side = 0; side < 2; side++) {
        pitches[side][0] = d.extent[0] + test_below(seed, 2) * test_below(seed, 200);
        pitches[side][1] =
            pitches[side][0] * d.extent[1] + test_below(seed, 2) * test_below(seed, 3000);
    }
    falx_copy_strided(fixture.queue, &d, NULL, &err);
    for (size_t z = 0; z < d.extent[2]; z++)
        for (size_t y = 0; y < d.extent[1]; y++)
            memcpy(to.model + ((char *)d.to - to.memory) + z * d.to_pitch[1] + y * d.to_pitch[0],
                   from.model + ((const char *)d.from - from.memory) + z * d.from_pitch[1] +
                       y * d.from_pitch[0],
                   d.extent[0]);
}

static void fill(area to, uint64_t *seed) {
    char pattern[128];
    size_t bytes = 1 + test_below(seed, 128);
    if (test_below(seed, 2)) bytes = (size_t)128 >> bytes % 8;
    size_t period = test_below(seed, 3) ? bytes : 2;
    for (size_t i = 0; i < bytes; i++)
        pattern[i] = (char)(i < period ? test_random(seed) : (uint64_t)pattern[i - period]);
    size_t count = any_size(BYTES / sizeof pattern, seed);
    size_t offset = test_below(seed, BYTES - count * bytes + 1) &
                    (test_below(seed, 2) ? ~(size_t)15 : ~(size_t)0);
    falx_fill(fixture.queue, to.memory + offset, pattern, bytes, count, NULL, &err);
    for (size_t i = 0; i < count; i++) memcpy(to.model + offset + i * bytes, pattern, bytes);
}

static void fill_strided(area to, uint64_t *seed) {
    char pattern[24];
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (char)test_random(seed);
    size_t bytes = test_below(seed, 2) ? (size_t)1 << test_below(seed, 4)
                                       : 1 + test_below(seed, sizeof pattern);
    falx_fill_desc d = {
        sizeof d,
        to.memory,
        pattern,
        bytes,
        {bytes * (1 + test_below(seed, 40)), 1 + test_below(seed, 60), 1 + test_below(seed, 8)}};
    d.pitch[0] = d.extent[0] + test_below(seed, 200);
    d.pitch[1] = d.pitch[0] * d.extent[1] + test_below(seed, 2) * test_below(seed, 3000);
    d.offset = test_below(seed, 99);
    falx_fill_strided(fixture.queue, &d, NULL, &err);
    for (size_t row = 0; row < d.extent[1] * d.extent[2]; row++)
        for (size_t x = 0; x < d.extent[0]; x++)
            to.model[d.offset + row / d.extent[1] * d.pitch[1] + row % d.extent[1] * d.pitch[0] +
                     x] = pattern[x % bytes];
}

TEST(usm_5_copies_and_fills_between_all_kinds_keep_their_order) {
    uint64_t seed = 1;
    area areas[2 * KINDS];
    for (falx_memory_kind i = 0; i < 2 * KINDS; i++) areas[i] = area_create(i % KINDS, &seed);
    for (size_t to = 0; to < 2 * KINDS; to++) {
        for (size_t from = 0; from < 2 * KINDS; from++) {
            fill(areas[from], &seed);
            fill_strided(areas[from], &seed);
            if (from == to) continue;
            copy_plain(areas[to], areas[from], &seed);
            copy_strided(areas[to], areas[from], &seed);
        }
        for (size_t i = 0; i < 2 * KINDS; i++) assert_as_modelled(areas[i]);
    }
}

TEST(a_strided_copy_has_default_pitches_and_may_interleave_with_its_source) {
    char *x = test_alloc(FALX_MEMORY_HOST, 17, 1);
    char packed[7] = "";
    memcpy(x, "ab..cd..ef..gh..", 17);
    falx_copy_strided(fixture.queue, FALX_DESC(falx_strided_desc, x + 2, x, {2, 4, 1}, {4}, {4}),
                      NULL, &err);
    falx_copy_strided(fixture.queue,
                      FALX_DESC(falx_strided_desc, packed, x + 1, {1, 2, 3}, .from_pitch = {2}),
                      NULL, &err);
    assert_drains(fixture.queue);
    assert_string_equal(x, "ababcdcdefefghgh");
    assert_string_equal(packed, "bbddff");
}

TEST(usm_5_hints_change_no_data) {
    uint64_t seed = 2;
    for (falx_memory_kind kind = 0; kind < KINDS; kind++) {
        area a = area_create(kind, &seed);
        for (falx_advice advice = FALX_ADVICE_PREFER_HOST + 1; advice-- > 0;) {
            falx_advise(fixture.queue, a.memory + 3, BYTES - 3, advice, NULL, &err);
            falx_prefetch(fixture.queue, a.memory + 100, 70000, NULL, &err);
            fill(a, &seed);
        }
        assert_as_modelled(a);
    }
    assert_refused(falx_advise(fixture.queue, &seed, 1, 9, NULL, &err), FALX_INVALID, "advice 9");
}

TEST(usm_5_a_length_of_zero_still_takes_part_in_ordering) {
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    gate *g = gate_submit(queue);
    falx_event **e[] = {test_event(), test_event(), test_event(), test_event()};
    falx_copy(queue, NULL, NULL, 0, FALX_SYNC(FALX_AFTER(g->event), .event = e[0]), &err);
    falx_fill(queue, NULL, "a", 1, 0, FALX_SYNC(FALX_AFTER(*e[0]), .event = e[1]), &err);
    falx_prefetch(queue, NULL, 0, FALX_SYNC(FALX_AFTER(*e[1]), .event = e[2]), &err);
    falx_copy_strided(queue, FALX_DESC(falx_strided_desc, .extent = {4, 0, 1}),
                      FALX_SYNC(FALX_AFTER(*e[2]), .event = e[3]), &err);
    assert_held(*e[3]);
    gate_open(g);
    assert_finishes(*e[3]);
}

TEST(bad_ranges_are_refused_and_the_queue_stays_usable) {
    falx_queue *q = fixture.queue;
    char *x = test_alloc(FALX_MEMORY_DEVICE, 100, 1);
    char *freed = falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 100, 1, &err);
    char host[200] = "text";
    falx_event *untouched = NULL;
    falx_free(freed, &err);
    assert_refused(falx_copy(q, NULL, x, 1, FALX_SYNC(.event = &untouched), &err), FALX_INVALID,
                   "copy: the destination is null");
    assert_null(untouched);
    assert_refused(falx_copy(q, host, x + 50, 51, NULL, &err), FALX_INVALID,
                   "51 bytes at offset 50 reach past the end of the source, which has 100");
    assert_refused(falx_copy(q, freed, host, 1, NULL, &err), FALX_INVALID, "has been freed");
    assert_refused(falx_copy(q, x, x + 9, 10, NULL, &err), FALX_INVALID, "overlap");
    assert_refused(falx_copy(q, host, x, SIZE_MAX, NULL, &err), FALX_INVALID, "wrap around");
    assert_refused(falx_fill(q, x, host, 4, 26, NULL, &err), FALX_INVALID, "past the end");
    assert_refused(falx_fill(q, x, host, 129, 1, NULL, &err), FALX_INVALID, "129 bytes");
    assert_refused(falx_fill(q, x, NULL, 1, 1, NULL, &err), FALX_INVALID, "pattern is null");
    assert_refused(falx_fill(q, x, host, 4, SIZE_MAX / 2, NULL, &err), FALX_INVALID, "overflows");
    assert_refused(
        falx_copy_strided(q, FALX_DESC(falx_strided_desc, x, host, {8, 2, 1}, {7}), NULL, &err),
        FALX_INVALID, "row pitch is 7");
    assert_refused(
        falx_copy_strided(q, FALX_DESC(falx_strided_desc, x, host, {8, 2, 2}, {8, 90}), NULL, &err),
        FALX_INVALID, "106 bytes");
    assert_refused(falx_copy_strided(q, FALX_DESC(falx_strided_desc, x, x + 3, {2, 4, 1}, {4}, {4}),
                                     NULL, &err),
                   FALX_INVALID, "overlap");
    assert_refused(falx_copy_strided(q, FALX_DESC(falx_strided_desc, x, host, {8, SIZE_MAX / 4, 2}),
                                     NULL, &err),
                   FALX_INVALID, "overflows");

    falx_copy(q, x, host, 5, NULL, &err);
    falx_copy(q, host + 100, x, 5, NULL, &err);
    assert_drains(q);
    assert_string_equal(host + 100, "text");
}

TEST(usm_1_a_gpus_memory_is_out_of_reach_of_other_contexts) {
    if (fixture.info->features & FALX_FEATURE_INTEGRATED) return;
    char *x = test_alloc(FALX_MEMORY_DEVICE, 1, 1);
    falx_context *other =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    falx_queue *queue =
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .context = other), &err);
    assert_refused(falx_fill(queue, x, "a", 1, 1, NULL, &err), FALX_INVALID, "in another context");
    falx_queue_release(queue);
    falx_context_release(other);
}
