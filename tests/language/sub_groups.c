/* Sub-groups: their ids, shuffles, votes, ballots and block accesses. */
#include <stdio.h>

#include "language/support/number.h"
#include "support/harness.h"

/* Groups are 15 by 5, so that sub-groups span rows and the last is partial. */
enum { GROUP = 75, ITEMS = 2 * GROUP };

typedef struct item {
    int64_t id;    /* among all items */
    int64_t first; /* the id of its sub-group's first lane */
    int64_t lane, size, width;
    int64_t active; /* the ballot of ACTIVE */
} item;

/* A result that is not defined, as the lane it would come from is missing. */
#define ANY INT64_MIN
#define ACTIVE(id) ((id) % 5 > 1)

static int64_t from_lane(item i, int64_t lane, int64_t offset) {
    return lane >= 0 && lane < i.size ? i.first + lane + offset : ANY;
}

static int64_t lanes_below(int64_t lane) { return ((int64_t)1 << lane) - 1; }
static int64_t count_of(int64_t lanes) { return __builtin_popcountll(lanes); }
static int64_t lowest(int64_t lanes) { return __builtin_ctzll(lanes); }

/* X(expression, expected). The long `wide` has `id` in both of its halves. */
#define BY_ALL(X)                                                                                 \
    X("get_sub_group_local_id()", i.lane)                                                         \
    X("get_sub_group_id()", i.id % GROUP / i.width)                                               \
    X("get_sub_group_size()", i.size)                                                             \
    X("get_max_sub_group_size()", i.width)                                                        \
    X("get_num_sub_groups()", GROUP / i.width + 1)                                                \
    X("get_enqueued_num_sub_groups()", GROUP / i.width + 1)                                       \
    X("sub_group_broadcast(id, 2)", i.first + 2)                                                  \
    X("sub_group_broadcast((short3)(0, 0, id), 1).z", i.first + 1)                                \
    X("sub_group_shuffle(wide, lane * 3 % 7)", (i.first + i.lane * 3 % 7) * 0x100000001)          \
    X("sub_group_shuffle_xor((half)id, 5)", from_lane(i, i.lane ^ 5, 0))                          \
    X("sub_group_shuffle_up((double)id, 3)", from_lane(i, i.lane - 3, 0))                         \
    X("sub_group_shuffle_down((uchar)id, 2)", from_lane(i, i.lane + 2, 0))                        \
    X("sub_group_rotate((float)id, -3)", from_lane(i, (i.lane - 3) & (i.width - 1), 0))           \
    X("sub_group_clustered_rotate(id, 1, 4U)", from_lane(i, (i.lane & ~3) | (i.lane + 1) % 4, 0)) \
    X("intel_sub_group_shuffle((float4)id, lane / 2).w", i.first + i.lane / 2)                    \
    X("intel_sub_group_shuffle_xor(id, 1)", from_lane(i, i.lane ^ 1, 0))                          \
    X("intel_sub_group_shuffle_down(id, id + 1000, 5)",                                           \
      from_lane(i, (i.lane + 5) % i.width, i.lane + 5 < i.width ? 0 : 1000))                      \
    X("intel_sub_group_shuffle_up(id - 1000, id, 5)",                                             \
      from_lane(i, (i.lane + i.width - 5) % i.width, i.lane >= 5 ? 0 : -1000))                    \
    X("!!sub_group_any(id == 70 ? 2 : 0)", i.first <= 70 && 70 < i.first + i.size)                \
    X("!!sub_group_all(id)", i.first != 0)                                                        \
    X("sub_group_ballot(id % 5 > 1).x", i.active)                                                 \
    X("get_sub_group_eq_mask().x", (int64_t)1 << i.lane)                                          \
    X("get_sub_group_lt_mask().x", lanes_below(i.lane))                                           \
    X("get_sub_group_le_mask().x", lanes_below(i.lane + 1))                                       \
    X("get_sub_group_ge_mask().x", lanes_below(i.size) - lanes_below(i.lane))                     \
    X("get_sub_group_gt_mask().x", lanes_below(i.size) - lanes_below(i.lane + 1))                 \
    X("sub_group_ballot_bit_count((uint4)(~0U))", i.size)                                         \
    X("(row[id % 75] = id, sub_group_barrier(CLK_LOCAL_MEM_FENCE), row[id % 75 - lane + 3])",     \
      i.first + 3)

#define BY_ACTIVE(X)                                                                   \
    X("!!sub_group_elect()", i.lane == lowest(i.active))                               \
    X("sub_group_broadcast_first(wide)", (i.first + lowest(i.active)) * 0x100000001)   \
    X("sub_group_non_uniform_broadcast(id, 4)", i.active >> 4 & 1 ? i.first + 4 : ANY) \
    X("!!sub_group_non_uniform_all(id % 5 > 1)", 1)                                    \
    X("!!sub_group_non_uniform_all(id % 5 > 2)", 0)                                    \
    X("!!sub_group_non_uniform_any(id % 5 == 0)", 0)                                   \
    X("!!sub_group_non_uniform_any(id % 5 == 2)", 1)                                   \
    X("!!sub_group_non_uniform_all_equal(id % 5 > 1 ? 1.5f : id)", 1)                  \
    X("!!sub_group_non_uniform_all_equal(wide << 32)", 0)                              \
    X("sub_group_ballot(1).x + sub_group_ballot(1).y", i.active)                       \
    X("!!sub_group_inverse_ballot((uint4)(0x12345678))", 0x12345678 >> i.lane & 1)     \
    X("!!sub_group_ballot_bit_extract(sub_group_ballot(1), 6)", i.active >> 6 & 1)     \
    X("sub_group_ballot_bit_count(sub_group_ballot(1))", count_of(i.active))           \
    X("sub_group_ballot_inclusive_scan(sub_group_ballot(1))",                          \
      count_of(i.active &lanes_below(i.lane + 1)))                                     \
    X("sub_group_ballot_exclusive_scan(sub_group_ballot(1))",                          \
      count_of(i.active &lanes_below(i.lane)))                                         \
    X("sub_group_ballot_find_lsb(sub_group_ballot(1))", lowest(i.active))              \
    X("sub_group_ballot_find_msb(sub_group_ballot(1))", 63 - __builtin_clzll(i.active))

#define STATEMENT(expression, expected) "*out++ = " expression ";\n"
#define EXPRESSION(expression, expected) expression,
#define EXPECTED(expression, expected) expected,

static const char *const expressions[] = {BY_ALL(EXPRESSION) BY_ACTIVE(EXPRESSION)};
enum { RESULTS = COUNT(expressions) };

static void check_item(item i, const int64_t *got) {
    const int64_t by_all[] = {BY_ALL(EXPECTED)}, by_active[] = {BY_ACTIVE(EXPECTED)};
    for (size_t k = 0; k < (ACTIVE(i.id) ? RESULTS : COUNT(by_all)); k++) {
        int64_t expected = k < COUNT(by_all) ? by_all[k] : by_active[k - COUNT(by_all)];
        if (expected != ANY && got[k] != expected)
            fail_msg("%s in item %ld: %ld for %ld", expressions[k], i.id, got[k], expected);
    }
}

TEST_BOTH_ROUTES(lanes_exchange_values_and_vote) {
    falx_kernel *kernel =
        test_kernel(text("kernel void k(global long *out) {\n"
                         "local int row[75];\n"
                         "int id = get_global_linear_id(), lane = get_sub_group_local_id();\n"
                         "long wide = id * 0x100000001L;\n"
                         "out += id * %d;\n%s if (id %% 5 < 2) return;\n%s}",
                         RESULTS, BY_ALL(STATEMENT), BY_ACTIVE(STATEMENT)),
                    "k");
    int64_t *out = test_alloc(FALX_MEMORY_HOST, ITEMS * RESULTS, sizeof *out);
    test_run(.kernel = kernel, .global = {15, 10}, .local = {15, 5}, FALX_ARGS(falx_ptr(out)));

    int64_t width = falx_kernel_describe(kernel, NULL)->sub_group_size;
    for (int64_t id = 0; id < ITEMS; id++) {
        item i = {.id = id, .lane = id % GROUP % width, .width = width};
        i.first = id - i.lane;
        i.size = GROUP - i.first % GROUP < width ? GROUP - i.first % GROUP : width;
        for (int64_t lane = 0; lane < i.size; lane++)
            i.active |= (int64_t)ACTIVE(i.first + lane) << lane;
        check_item(i, out + id * RESULTS);
    }
}

TEST_BOTH_ROUTES(blocks_are_read_and_written_across_the_lanes) {
    enum { BLOCK_ITEMS = 64 };
    falx_kernel *kernel = test_kernel(
        "kernel void k(global uint *in, global uint *out) {"
        "  uint at = 4 * get_sub_group_id() * get_max_sub_group_size();"
        "  uint4 v = intel_sub_group_block_read4(in + at);"
        "  intel_sub_group_block_write4(out + at, v.wzyx + 1000 * (uint)get_local_id(0));"
        "}",
        "k");
    uint32_t *in = test_alloc(FALX_MEMORY_HOST, 4 * BLOCK_ITEMS, sizeof *in);
    uint32_t *out = test_alloc(FALX_MEMORY_HOST, 4 * BLOCK_ITEMS, sizeof *out);
    for (uint32_t i = 0; i < 4 * BLOCK_ITEMS; i++) in[i] = i;
    test_run(.kernel = kernel, .global = {BLOCK_ITEMS}, .local = {BLOCK_ITEMS},
             FALX_ARGS(falx_ptr(in), falx_ptr(out)));
    uint32_t width = falx_kernel_describe(kernel, NULL)->sub_group_size;
    for (uint32_t i = 0; i < 4 * BLOCK_ITEMS; i++)
        assert_int_equal(out[i], (i ^ 3 * width) + 1000 * (i / (4 * width) * width + i % width));
}
