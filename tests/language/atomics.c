/* Atomics under contention, in global and local memory, with orders and scopes. */
#include "language/support/number.h"
#include "support/harness.h"

enum { GROUP = 96, GROUPS = 20, ITEMS = GROUP * GROUPS };
enum { ADD, SUB, MIN, MAX, EXCHANGE, COMPARE, AND, OR, XOR, INC, DEC, SLOTS };

/* Each item applies every operation to that operation's slot. A kernel for local memory keeps a set
 * of slots for each group. `seen` gets what the addition and the exchange returned. */
static const char updates[] =
    "#define OLD(T, op, p, x) PREFIX_##T(op)(p, x)\n"
    "#define PREFIX_int(op) atomic_##op\n#define PREFIX_uint(op) atomic_##op\n"
    "#define PREFIX_long(op) atom_##op\n#define PREFIX_ulong(op) atom_##op\n"
    "#define LEGACY(T, space, p)"
    "  seen[2 * i] = OLD(T, add, p, 1); OLD(T, sub, p + 1, x); OLD(T, min, p + 2, x);"
    "  OLD(T, max, p + 3, x); seen[2 * i + 1] = OLD(T, xchg, p + 4, x);"
    "  for (T a = 0, b; (b = PREFIX_##T(cmpxchg)(p + 5, a, a + x)) != a;) a = b;"
    "  OLD(T, and, p + 6, x | 0x50); OLD(T, or, p + 7, x & ~0x50); OLD(T, xor, p + 8, x);"
    "  PREFIX_##T(inc)(p + 9); PREFIX_##T(dec)(p + 10);\n"
    "#define FLOATING(T, space, p)"
    "  space atomic_##T *a = (space atomic_##T *)p;"
    "  seen[2 * i] = atomic_fetch_add_explicit(a, (T)1, memory_order_relaxed);"
    "  atomic_fetch_sub(a + 1, x);"
    "  atomic_fetch_min_explicit(a + 2, x, memory_order_acquire, memory_scope_device);"
    "  atomic_fetch_max_explicit(a + 3, x, memory_order_release, memory_scope_all_devices);"
    "  seen[2 * i + 1] = atomic_exchange_explicit(a + 4, x, memory_order_acq_rel);"
    "  T e = atomic_load_explicit(a + 5, memory_order_relaxed);"
    "  while (!atomic_compare_exchange_weak_explicit(a + 5, &e, e + x, memory_order_acq_rel,"
    "                                                memory_order_acquire));\n"
    "#define ORDERED(T, space, p) FLOATING(T, space, p)"
    "  atomic_fetch_and(a + 6, x | 0x50); atomic_fetch_or(a + 7, x & ~0x50);"
    "  atomic_fetch_xor_explicit(a + 8, x, i % 2 ? memory_order_relaxed : memory_order_seq_cst);"
    "  atomic_fetch_add(a + 9, (T)1); atomic_fetch_sub(a + 10, (T)1);\n"
    "#define KERNELS(T, style)"
    "kernel void T##_##style##_global(global T *slots, global T *in, global T *seen) {"
    "  size_t i = get_global_id(0); T x = in[i]; style(T, global, slots)"
    "}"
    "kernel void T##_##style##_local(global T *slots, global T *in, global T *seen) {"
    "  local T own[11];"
    "  size_t i = get_global_id(0), l = get_local_id(0); T x = in[i];"
    "  if (l < 11) own[l] = slots[11 * get_group_id(0) + l];"
    "  barrier(CLK_LOCAL_MEM_FENCE);"
    "  style(T, generic, own)"
    "  barrier(CLK_LOCAL_MEM_FENCE);"
    "  if (l < 11) slots[11 * get_group_id(0) + l] = own[l];"
    "}\n"
    "#define BOTH(T) KERNELS(T, LEGACY) KERNELS(T, ORDERED)\n"
    "BOTH(int) BOTH(uint) BOTH(long) BOTH(ulong) KERNELS(float, FLOATING) KERNELS(double, "
    "FLOATING)";

/* Numbers wrap as the type does. The floats here are small integers, so their sums are exact. */
static real add(const number *type, real a, real b, int sign) {
    if (type->precision) return a + sign * b;
    return number_from_bits(type, number_to_bits(type, a) + sign * number_to_bits(type, b));
}

static void check_slots(const number *type, const void *slots, size_t set, size_t count,
                        const void *in, const void *seen) {
    real expected[SLOTS] = {[ADD] = count, [INC] = count, [MIN] = 5, [MAX] = 5};
    uint64_t all = UINT64_MAX, any = 0, parity = 0;
    bool tickets[ITEMS] = {0};
    for (size_t i = set * count; i < (set + 1) * count; i++) {
        real x = number_load(type, in, i), ticket = number_load(type, seen, 2 * i);
        assert_true(ticket >= 0 && ticket < count && !tickets[(size_t)ticket]);
        tickets[(size_t)ticket] = true;
        expected[SUB] = add(type, expected[SUB], x, -1);
        expected[MIN] = fminl(expected[MIN], x);
        expected[MAX] = fmaxl(expected[MAX], x);
        /* What went in and has not come out is what remains. */
        expected[EXCHANGE] =
            add(type, add(type, expected[EXCHANGE], x, 1), number_load(type, seen, 2 * i + 1), -1);
        expected[COMPARE] = add(type, expected[COMPARE], x, 1);
        all &= number_to_bits(type, x) | 0x50;
        any |= number_to_bits(type, x) & ~0x50UL;
        parity ^= number_to_bits(type, x);
    }
    expected[AND] = number_from_bits(type, all);
    expected[OR] = number_from_bits(type, any);
    expected[XOR] = number_from_bits(type, parity);
    expected[DEC] = add(type, 0, count, -1);
    for (size_t slot = 0; slot < (type->precision ? AND : SLOTS); slot++) {
        real got = number_load(type, slots, set * SLOTS + slot);
        if (got != expected[slot])
            fail_msg("%s, slot %zu: %.0Lf for %.0Lf", type->name, slot, got, expected[slot]);
    }
}

static void check_updates(falx_program *program, const number *type, const char *style,
                          bool local) {
    void *slots = test_alloc(FALX_MEMORY_SHARED, SLOTS * GROUPS, 8);
    void *in = test_alloc(FALX_MEMORY_SHARED, ITEMS, 8);
    void *seen = test_alloc(FALX_MEMORY_SHARED, 2 * ITEMS, 8);
    uint64_t seed = 1;
    for (size_t i = 0; i < ITEMS; i++) {
        uint64_t bits = test_random(&seed);
        number_store(type, in, i, number_from_bits(type->precision ? CHAR : type, bits));
    }
    for (size_t set = 0; set < GROUPS; set++) {
        number_store(type, slots, set * SLOTS + MIN, 5);
        number_store(type, slots, set * SLOTS + MAX, 5);
        number_store(type, slots, set * SLOTS + AND, number_from_bits(type, UINT64_MAX));
    }
    const char *name = text("%s_%s_%s", type->name, style, local ? "local" : "global");
    test_run(.kernel = falx_program_kernel(program, name, &err), .global = {ITEMS},
             .local = {GROUP}, FALX_ARGS(falx_ptr(slots), falx_ptr(in), falx_ptr(seen)));
    for (size_t set = 0; set < (local ? GROUPS : 1); set++)
        check_slots(type, slots, set, local ? GROUP : ITEMS, in, seen);
}

TEST_BOTH_ROUTES(no_update_is_lost) {
    falx_program *program = test_program(updates, NULL);
    for (int local = 0; local < 2; local++) {
        FOR_EACH_TYPE(type, INT, ULONG) {
            check_updates(program, type, "LEGACY", local);
            check_updates(program, type, "ORDERED", local);
        }
        FOR_EACH_TYPE(type, FLOAT, DOUBLE) check_updates(program, type, "FLOATING", local);
    }
}

TEST_BOTH_ROUTES(a_flag_guards_plain_memory) {
    int *data = test_alloc(FALX_MEMORY_SHARED, 2, sizeof *data);
    test_run(.kernel = test_kernel(
                 "kernel void k(global atomic_flag *lock, global int *count) {"
                 "  if (get_local_id(0)) return;"
                 "  while (atomic_flag_test_and_set_explicit(lock, memory_order_acquire));"
                 "  *count += 1;"
                 "  atomic_flag_clear_explicit(lock, memory_order_release);"
                 "}",
                 "k"),
             .global = {4 * 500}, .local = {4}, FALX_ARGS(falx_ptr(data), falx_ptr(data + 1)));
    assert_int_equal(data[0], 0);
    assert_int_equal(data[1], 500);
}

TEST_BOTH_ROUTES(the_last_group_sees_what_the_others_published) {
    int *data = test_alloc(FALX_MEMORY_SHARED, 2 + ITEMS, sizeof *data);
    test_run(.kernel = test_kernel(
                 "kernel void k(global atomic_int *done, global int *sum, global int *parts) {"
                 "  local int last;"
                 "  parts[get_global_id(0)] = get_global_id(0);"
                 "  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);"
                 "  if (!get_local_id(0)) {"
                 "    mem_fence(CLK_GLOBAL_MEM_FENCE);"
                 "    last = atomic_fetch_add_explicit(done, 1, memory_order_relaxed) =="
                 "           get_num_groups(0) - 1;"
                 "    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire,"
                 "                           memory_scope_device);"
                 "  }"
                 "  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
                 "  for (int i = get_local_id(0); last && i < get_global_size(0); i += 96)"
                 "    atomic_add(sum, parts[i]);"
                 "}",
                 "k"),
             .global = {ITEMS}, .local = {GROUP},
             FALX_ARGS(falx_ptr(data), falx_ptr(data + 1), falx_ptr(data + 2)));
    assert_int_equal(data[1], ITEMS * (ITEMS - 1) / 2);
}

TEST_BOTH_ROUTES(compare_exchange_writes_expected_only_when_it_fails) {
    int *data = test_alloc(FALX_MEMORY_SHARED, 8, sizeof *data);
    test_run(.kernel = test_kernel(
                 "kernel void k(global atomic_int *a, global int *out) {"
                 "  atomic_init(a, 3);"
                 "  out[0] = atomic_compare_exchange_strong(a, out + 1, 4);"
                 "  out[2] = atomic_compare_exchange_strong(a, (global int *)a, 5);"
                 "  out[3] = atomic_load(a);"
                 "  atomic_store_explicit(a, 6, memory_order_release, memory_scope_work_group);"
                 "  out[4] = atomic_xchg((global float *)out + 5, 1.0f) == 0;"
                 "}",
                 "k"),
             .global = {1}, FALX_ARGS(falx_ptr(data), falx_ptr(data + 1)));
    assert_memory_equal(data, ((int[]){6, 0, 3, 1, 5, 1, 0x3f800000}), 7 * sizeof *data);
}
