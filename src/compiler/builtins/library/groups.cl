/* What the items of a sub-group or a work-group do together. Every shuffle is reached by all the
 * items that are active, and reads only from those, or is then ignored. */
#include "primitives.h"

#define WIDTH __falx_sub_group_width()
#define LANE __falx_sub_group_lane()

/* Runs its statement for distances 1, 2, 4 and so on below `limit`. The writers make the width a
 * constant only after loops have been unrolled, hence the fixed count. */
#define FOR_EACH_DISTANCE(d, limit) \
    _Pragma("unroll") for (uint d = 1; d < 32; d *= 2) if (d < (limit))

uint group_items(void);

void wait_for_group(void) { __falx_barrier(); }
void wait_for_sub_group(void) { __falx_sub_group_barrier(); }

/* ---- Votes and ballots ----------------------------------------------------------------------- */

static uint active_lanes(void) { return __falx_ballot(1); }
static uint lanes_below(uint lane) { return (1U << lane) - 1; }
static uint lanes_up_to(uint lane) { return (2U << lane) - 1; }
static uint lowest(uint lanes) { return __builtin_ctzg(lanes, 32); }
static int highest(uint lanes) { return 31 - __builtin_clzg(lanes, 32); } /* -1 for none */
static uint4 as_ballot(uint lanes) { return (uint4)(lanes, 0, 0, 0); }
static uint within_sub_group(uint lanes) { return lanes & lanes_up_to(get_sub_group_size() - 1); }

OVERLOAD int sub_group_any(int x) { return __falx_ballot(x) != 0; }
OVERLOAD int sub_group_all(int x) { return __falx_ballot(!x) == 0; }
OVERLOAD int sub_group_non_uniform_any(int x) { return sub_group_any(x); }
OVERLOAD int sub_group_non_uniform_all(int x) { return sub_group_all(x); }
OVERLOAD int sub_group_elect(void) { return LANE == lowest(active_lanes()); }

OVERLOAD uint4 sub_group_ballot(int x) { return as_ballot(__falx_ballot(x)); }
OVERLOAD int sub_group_ballot_bit_extract(uint4 b, uint lane) { return b.x >> lane & (lane < 32); }
OVERLOAD int sub_group_inverse_ballot(uint4 b) { return b.x >> LANE & 1; }
OVERLOAD uint sub_group_ballot_bit_count(uint4 b) { return popcount(within_sub_group(b.x)); }
OVERLOAD uint sub_group_ballot_inclusive_scan(uint4 b) { return popcount(b.x & lanes_up_to(LANE)); }
OVERLOAD uint sub_group_ballot_exclusive_scan(uint4 b) { return popcount(b.x & lanes_below(LANE)); }
OVERLOAD uint sub_group_ballot_find_lsb(uint4 b) { return lowest(within_sub_group(b.x)); }
OVERLOAD uint sub_group_ballot_find_msb(uint4 b) { return highest(within_sub_group(b.x)); }

OVERLOAD uint4 get_sub_group_eq_mask(void) { return as_ballot(1U << LANE); }
OVERLOAD uint4 get_sub_group_lt_mask(void) { return as_ballot(lanes_below(LANE)); }
OVERLOAD uint4 get_sub_group_le_mask(void) { return as_ballot(lanes_up_to(LANE)); }
OVERLOAD uint4 get_sub_group_ge_mask(void) {
    return as_ballot(within_sub_group(~lanes_below(LANE)));
}
OVERLOAD uint4 get_sub_group_gt_mask(void) {
    return as_ballot(within_sub_group(~lanes_up_to(LANE)));
}

/* ---- Shuffles -------------------------------------------------------------------------------- */

static ulong shuffle_bits(ulong bits, uint lane, bool wide) {
    ulong low = __falx_shuffle(bits, lane & (WIDTH - 1));
    return wide ? (ulong)__falx_shuffle(bits >> 32, lane & (WIDTH - 1)) << 32 | low : low;
}

#define SHUFFLES(T, U, ...)                                                                     \
    OVERLOAD T sub_group_shuffle(T x, uint lane) {                                              \
        return as_##T((U)shuffle_bits(as_##U(x), lane, sizeof x == 8));                         \
    }                                                                                           \
    OVERLOAD T sub_group_broadcast(T x, uint lane) { return sub_group_shuffle(x, lane); }       \
    OVERLOAD T sub_group_non_uniform_broadcast(T x, uint l) { return sub_group_shuffle(x, l); } \
    OVERLOAD T sub_group_broadcast_first(T x) {                                                 \
        return sub_group_shuffle(x, lowest(active_lanes()));                                    \
    }                                                                                           \
    OVERLOAD int sub_group_non_uniform_all_equal(T x) {                                         \
        return sub_group_all(x == sub_group_broadcast_first(x));                                \
    }                                                                                           \
    OVERLOAD T sub_group_shuffle_xor(T x, uint d) { return sub_group_shuffle(x, LANE ^ d); }    \
    OVERLOAD T sub_group_shuffle_up(T x, uint d) { return sub_group_shuffle(x, LANE - d); }     \
    OVERLOAD T sub_group_shuffle_down(T x, uint d) { return sub_group_shuffle(x, LANE + d); }   \
    OVERLOAD T sub_group_rotate(T x, int d) { return sub_group_shuffle(x, LANE + d); }          \
    OVERLOAD T sub_group_clustered_rotate(T x, int d, uint cluster) {                           \
        return sub_group_shuffle(x, (LANE & -cluster) | ((LANE + d) & (cluster - 1)));          \
    }                                                                                           \
    OVERLOAD T intel_sub_group_shuffle(T x, uint lane) { return sub_group_shuffle(x, lane); }   \
    OVERLOAD T intel_sub_group_shuffle_xor(T x, uint d) { return sub_group_shuffle_xor(x, d); } \
    OVERLOAD T intel_sub_group_shuffle_up(T previous, T current, uint d) {                      \
        T far = sub_group_shuffle_up(previous, d), near = sub_group_shuffle_up(current, d);     \
        return d <= LANE ? near : far;                                                          \
    }                                                                                           \
    OVERLOAD T intel_sub_group_shuffle_down(T current, T next, uint d) {                        \
        T near = sub_group_shuffle_down(current, d), far = sub_group_shuffle_down(next, d);     \
        return LANE + d < WIDTH ? near : far;                                                   \
    }

EACH_NUMBER(SHUFFLES)
SHUFFLES(half, ushort, )

ulong block_index(uint element) { return (ulong)element * WIDTH + LANE; }

/* ---- Reductions and scans -------------------------------------------------------------------- */

#define INTEGER_OPERATIONS(T, U, least, greatest)         \
    static OVERLOAD T combine(T a, T b, uint operation) { \
        switch (operation) {                              \
        case COMBINE_ADD: return (U)a + (U)b;             \
        case COMBINE_MUL: return 1U * (U)a * (U)b;        \
        case COMBINE_MIN: return a < b ? a : b;           \
        case COMBINE_MAX: return a > b ? a : b;           \
        case COMBINE_AND:                                 \
        case COMBINE_LOGICAL_AND: return a & b;           \
        case COMBINE_OR:                                  \
        case COMBINE_LOGICAL_OR: return a | b;            \
        default: return a ^ b;                            \
        }                                                 \
    }
EACH_INTEGER(INTEGER_OPERATIONS)

#define FLOAT_OPERATIONS(T, ...)                          \
    static OVERLOAD T combine(T a, T b, uint operation) { \
        switch (operation) {                              \
        case COMBINE_ADD: return a + b;                   \
        case COMBINE_MUL: return a * b;                   \
        case COMBINE_MIN: return fmin(a, b);              \
        default: return fmax(a, b);                       \
        }                                                 \
    }
EACH_FLOAT(FLOAT_OPERATIONS)

/* Two words for each sub-group. The first is written before a collective's first barrier and read
 * before its second; the second is written after the first barrier and read after the second. So
 * one collective can follow another with no barrier between them. */
local ulong *__falx_group_scratch(void);
#define PARTIAL(T, sub_group) (*(local T *)(__falx_group_scratch() + 2 * (sub_group)))
#define RUNNING(T, sub_group) (*(local T *)(__falx_group_scratch() + 2 * (sub_group) + 1))

#define COLLECTIVES(T, U, least, greatest)                                                         \
    static OVERLOAD T identity(T like, uint operation) {                                           \
        switch (operation) {                                                                       \
        case COMBINE_MUL:                                                                          \
        case COMBINE_LOGICAL_AND: return 1;                                                        \
        case COMBINE_MIN: return greatest;                                                         \
        case COMBINE_MAX: return least;                                                            \
        case COMBINE_AND: return -1;                                                               \
        default: return 0;                                                                         \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static OVERLOAD T operand(T x, uint operation) {                                               \
        return operation >= COMBINE_LOGICAL_AND ? x != 0 : x;                                      \
    }                                                                                              \
                                                                                                   \
    /* Among the first `count` lanes. Only the first lane gets the whole. */                       \
    static OVERLOAD T reduce_lanes(T x, uint operation, uint count) {                              \
        FOR_EACH_DISTANCE(d, WIDTH) {                                                              \
            T other = sub_group_shuffle_xor(x, d);                                                 \
            x = (LANE ^ d) < count ? combine(x, other, operation) : x;                             \
        }                                                                                          \
        return x;                                                                                  \
    }                                                                                              \
                                                                                                   \
    static OVERLOAD T scan_lanes(T x, uint operation) {                                            \
        FOR_EACH_DISTANCE(d, WIDTH) {                                                              \
            T earlier = sub_group_shuffle_up(x, d);                                                \
            x = LANE >= d ? combine(earlier, x, operation) : x;                                    \
        }                                                                                          \
        return x;                                                                                  \
    }                                                                                              \
                                                                                                   \
    static OVERLOAD T make_exclusive(T inclusive, uint operation) {                                \
        T earlier = sub_group_shuffle_up(inclusive, 1);                                            \
        return LANE ? earlier : identity(inclusive, operation);                                    \
    }                                                                                              \
                                                                                                   \
    OVERLOAD T collect_sub_group(T x, uint shape, uint operation) {                                \
        x = operand(x, operation);                                                                 \
        if (shape == COLLECT_REDUCE)                                                               \
            return sub_group_shuffle(reduce_lanes(x, operation, get_sub_group_size()), 0);         \
        x = scan_lanes(x, operation);                                                              \
        return shape == COLLECT_INCLUSIVE ? x : make_exclusive(x, operation);                      \
    }                                                                                              \
                                                                                                   \
    /* Each lane links to the active one before it, and every round doubles the links' reach. */   \
    OVERLOAD T collect_cluster(T x, uint cluster, uint shape, uint operation) {                    \
        uint peers = active_lanes() & lanes_up_to(cluster - 1) << (LANE & -cluster);               \
        int previous = highest(peers & lanes_below(LANE)), link = previous;                        \
        x = operand(x, operation);                                                                 \
        FOR_EACH_DISTANCE(d, min(cluster, WIDTH)) {                                                \
            uint source = link < 0 ? LANE : link;                                                  \
            T earlier = sub_group_shuffle(x, source);                                              \
            x = link < 0 ? x : combine(earlier, x, operation);                                     \
            link = sub_group_shuffle(link, source);                                                \
        }                                                                                          \
        if (shape == COLLECT_REDUCE) return sub_group_shuffle(x, highest(peers));                  \
        if (shape == COLLECT_INCLUSIVE) return x;                                                  \
        T earlier = sub_group_shuffle(x, previous < 0 ? LANE : previous);                          \
        return previous < 0 ? identity(x, operation) : earlier;                                    \
    }                                                                                              \
                                                                                                   \
    OVERLOAD T collect_active(T x, uint shape, uint operation) {                                   \
        return collect_cluster(x, 32U, shape, operation);                                          \
    }                                                                                              \
                                                                                                   \
    /* Run by the first sub-group, which is full unless it is the only one. */                     \
    static OVERLOAD void scan_partials(T like, uint operation, uint count) {                       \
        T carry = like;                                                                            \
        _Pragma("nounroll") for (uint first = 0; first < count; first += WIDTH) {                  \
            uint mine = first + LANE;                                                              \
            T running = scan_lanes(PARTIAL(T, min(mine, count - 1)), operation);                   \
            running = first ? combine(carry, running, operation) : running;                        \
            if (mine < count) RUNNING(T, mine) = running;                                          \
            carry = sub_group_shuffle(running, get_sub_group_size() - 1);                          \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    OVERLOAD T collect_group(T x, uint shape, uint operation) {                                    \
        uint id = __falx_sub_group_id(), size = get_sub_group_size();                              \
        bool reduces = shape == COLLECT_REDUCE;                                                    \
        x = operand(x, operation);                                                                 \
        x = reduces ? reduce_lanes(x, operation, size) : scan_lanes(x, operation);                 \
        if (LANE == (reduces ? 0 : size - 1)) PARTIAL(T, id) = x;                                  \
        if (shape == COLLECT_EXCLUSIVE) x = make_exclusive(x, operation);                          \
        __falx_barrier();                                                                          \
        if (id == 0) scan_partials(x, operation, get_num_sub_groups());                            \
        __falx_barrier();                                                                          \
        if (reduces) return RUNNING(T, get_num_sub_groups() - 1);                                  \
        T earlier = RUNNING(T, max(id, 1U) - 1);                                                   \
        if (id == 0) return x;                                                                     \
        return shape == COLLECT_EXCLUSIVE && LANE == 0 ? earlier : combine(earlier, x, operation); \
    }
EACH_NUMBER(COLLECTIVES)

OVERLOAD int work_group_any(int x) { return collect_group(x, COLLECT_REDUCE, COMBINE_LOGICAL_OR); }
OVERLOAD int work_group_all(int x) { return collect_group(x, COLLECT_REDUCE, COMBINE_LOGICAL_AND); }

#define BROADCASTS(T, ...)                                                   \
    OVERLOAD T work_group_broadcast(T value, size_t linear_id) {             \
        __falx_barrier();                                                    \
        if (get_local_linear_id() == linear_id) RUNNING(T, 0) = value;       \
        __falx_barrier();                                                    \
        return RUNNING(T, 0);                                                \
    }                                                                        \
    OVERLOAD T work_group_broadcast(T value, size_t x, size_t y) {           \
        return work_group_broadcast(value, y * get_local_size(0) + x);       \
    }                                                                        \
    OVERLOAD T work_group_broadcast(T value, size_t x, size_t y, size_t z) { \
        return work_group_broadcast(value, x, z * get_local_size(1) + y);    \
    }
EACH_NUMBER(BROADCASTS)
BROADCASTS(half, )

/* ---- Async copies ---------------------------------------------------------------------------- */

/* Elements are aligned to their size. Those above 16 bytes go in several pieces, to neighbouring
 * items. Strides count elements. */
void group_copy(void *to, ulong to_stride, const void *from, ulong from_stride, ulong count,
                uint bytes) {
    uint pieces = bytes > sizeof(uint4) ? bytes / sizeof(uint4) : 1;
#pragma nounroll
    for (ulong i = get_local_linear_id(); i < count * pieces; i += group_items()) {
        ulong t = i / pieces * to_stride * pieces + i % pieces;
        ulong f = i / pieces * from_stride * pieces + i % pieces;
        switch (bytes) {
        case 1: ((uchar *)to)[t] = ((const uchar *)from)[f]; break;
        case 2: ((ushort *)to)[t] = ((const ushort *)from)[f]; break;
        case 4: ((uint *)to)[t] = ((const uint *)from)[f]; break;
        case 8: ((ulong *)to)[t] = ((const ulong *)from)[f]; break;
        default: ((uint4 *)to)[t] = ((const uint4 *)from)[f];
        }
    }
}
