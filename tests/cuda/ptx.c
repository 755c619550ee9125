/* The PTX that falx writes, read as text and, where there is a toolkit, assembled. */
#include "common.h"
#include "compiler/interface.h"

static const char *ptx;

static bool try_for(const char *source, const char *architecture) {
    ptx = ptx_of(source, architecture);
    return ptx != NULL;
}

static void write_for(const char *architecture, const char *source) {
    try_for(source, architecture);
    assert_ok();
    assert_assembles(ptx);
}

static void write_ptx(const char *source) { write_for("sm_90", source); }

static void expect(const char *text, bool present) {
    if ((strstr(ptx, text) != NULL) == present) return;
    fputs(ptx, stderr);
    fail_msg("\"%s\" should %s there", text, present ? "be" : "not be");
}

#define assert_has(text) expect(text, true)
#define assert_lacks(text) expect(text, false)

TEST_ONCE(a_plain_kernel_has_global_accesses_and_a_32_bit_guard) {
    write_ptx(
        "kernel void k(global float *y, global const float *x, float a) {"
        "  int i = get_global_id(0); y[i] += a * x[i]; }");
    assert_has("ld.global.b32");
    assert_has("st.global.b32");
    assert_has("setp.");
    assert_has("fma.rn.f32");
    assert_lacks("ld.global.nc"); /* x may be y */
    assert_lacks("mul.lo.s64");
    assert_lacks("cvta");
    assert_lacks(".local");
}

TEST_ONCE(a_kernel_that_sees_its_group_has_no_guard) {
    write_ptx(
        "__attribute__((reqd_work_group_size(8, 4, 2))) kernel void k(global int *y) {"
        "  y[get_local_id(1)] = get_local_size(0); }");
    assert_has(".reqntid 8, 4, 2");
    assert_lacks("setp.");
    assert_lacks("%ntid");
}

TEST_ONCE(constant_and_restrict_inputs_use_the_read_only_cache) {
    write_ptx("kernel void k(global float *y, constant float *x) { y[0] = x[get_global_id(0)]; }");
    assert_has("ld.global.nc");
    write_ptx("kernel void k(global float *y, global float *restrict x) { y[0] = x[1]; }");
    assert_has("ld.global.nc");
    write_ptx("kernel void k(global float *restrict x) { x[0] = x[get_global_id(0)]; }");
    assert_lacks("ld.global.nc");
}

TEST_ONCE(restrict_does_not_carry_a_value_across_a_barrier) {
    write_ptx(
        "kernel void k(global int *restrict x, global int *y) { size_t i = get_local_id(0);"
        "  x[i] = 1; barrier(CLK_GLOBAL_MEM_FENCE); if (i) x[i - 1] = 2;"
        "  barrier(CLK_GLOBAL_MEM_FENCE); y[i] = x[i]; }");
    assert_has("ld.global");
}

/* GRAPH-38. ptxas may fuse a multiply and an add unless they name their rounding. */
TEST_ONCE(separate_operations_round_explicitly) {
    write_ptx(
        "#pragma OPENCL FP_CONTRACT OFF\n"
        "kernel void k(global float *x, global double *y) {"
        "  x[0] = x[1] * x[2] + x[3]; y[0] = y[1] * y[2] - y[3]; }");
    assert_has("mul.rn.f32");
    assert_has("add.rn.f32");
    assert_has("sub.rn.f64");
    assert_lacks("fma.");
}

static size_t count_in_plain_entry(const char *text) {
    const char *at = strstr(ptx, ".entry falx_kernel"), *end = strstr(at, "\n}");
    size_t count = 0;
    while ((at = strstr(at + 1, text)) && at < end) count++;
    return count;
}

TEST_ONCE(only_the_dimensions_that_a_kernel_reads_are_guarded) {
    write_ptx("kernel void k(global int *x) { x[get_global_id(0)] = get_global_id(2); }");
    assert_has("%tid.z");
    assert_lacks("%tid.y");
}

TEST_ONCE(a_striding_loop_loads_four_rounds_at_once) {
#define STRIDING(hint)                                            \
    "kernel void k(global float *x, int n) { float sum = 0;" hint \
    "  for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += x[i]; x[0] = sum; }"
    write_ptx(STRIDING(""));
    assert_int_equal(count_in_plain_entry("ld.global"), 4 + 1);
    write_ptx(STRIDING("_Pragma(\"nounroll\")"));
    assert_int_equal(count_in_plain_entry("ld.global"), 1);
}

TEST_ONCE(only_a_light_loop_gets_launch_bounds) {
#define SUMS(count)                                                                 \
    "kernel void k(global float *x, int n) { float sums[" #count                    \
    "] = {0};"                                                                      \
    "  for (int i = 0; i < n; i++) _Pragma(\"unroll\") for (int j = 0; j < " #count \
    "; j++) sums[j] += x[i] * j;"                                                   \
    "  _Pragma(\"unroll\") for (int j = 0; j < " #count "; j++) x[j] = sums[j]; }"
    write_ptx(SUMS(4));
    assert_has(".maxntid 1024");
    assert_has(".minnctapersm 1");
    write_ptx(SUMS(64));
    assert_lacks(".maxntid");
}

TEST_ONCE(kernels_that_would_lose_are_not_widened) {
#define EACH_ITEM(body)                                                                          \
    "kernel void k(global int *x, global int *y, int n) { int i = get_global_id(0), a = 0;" body \
    "y[i] = a; }"
    write_ptx(EACH_ITEM("for (int j = 0; j < n; j++) a += x[i + j * n];"));
    assert_has(PTX_WIDE_PREFIX);
    write_ptx(EACH_ITEM("for (int j = 0; j < x[i]; j++) a += x[j];"));
    assert_lacks(PTX_WIDE_PREFIX);
    write_ptx(EACH_ITEM(
        "for (int c = 0; c < n; c++) for (int j = 0; j < n; j++) a += x[i + j * n] ^ c;"));
    assert_lacks(PTX_WIDE_PREFIX);
    write_ptx(EACH_ITEM("a = x[i * n];"));
    assert_lacks(PTX_WIDE_PREFIX);
    write_ptx(EACH_ITEM("if (get_local_id(0) > n) return; barrier(CLK_LOCAL_MEM_FENCE);"));
    assert_lacks(PTX_WIDE_PREFIX);
}

TEST_ONCE(the_halo_of_a_tile_is_loaded_under_predicates) {
    write_ptx(
        "kernel void k(global int *x) { local int tile[18]; int l = get_local_id(0);"
        "  if (l == 0) tile[0] = x[0]; if (l == 15) tile[17] = x[17];"
        "  barrier(CLK_LOCAL_MEM_FENCE); x[l] = tile[l]; }");
    assert_int_equal(count_in_plain_entry(" ld.global.b32"), 2); /* after a predicate, not a tab */
}

TEST_ONCE(a_number_is_moved_before_its_low_bits_are_stored) {
    write_ptx(LOW_BITS);
    assert_int_equal(count_in_plain_entry("begin inline asm\n\tmov.b"), 7);
}

TEST_ONCE(generic_pointers_reach_every_space) {
    write_ptx(
        "constant char text[] = \"ptr addrspace(4) \\\" addrspacecast \";"
        "global int cell; global int *generic_cell = &cell;"
        "kernel void k(global int *g, local int *l, int which) { int own[4] = {0};"
        "  int *all[] = {g, l, own, generic_cell, 0}; int *p = all[which];"
        "  p[g[0]] = text[which]; g[1] = own[which] + (to_local(p) != 0); }");
    assert_has("cvta.shared");
    assert_has("cvta.local");
    assert_has("isspacep.shared");
    assert_has("101, 40, 52, 41"); /* "e(4)": the user's text is not an address space */
}

TEST_ONCE(structs_are_read_straight_from_the_parameter) {
    write_ptx(
        "typedef struct { char c; double16 wide; int table[40]; } big;"
        "kernel void k(char pad, big s, global double *y) { y[0] = s.c + s.wide.s3; }");
    assert_has("+128]");
    assert_has("+280]");
    assert_lacks(".local");
}

TEST_ONCE(atomics_keep_their_order_and_scope) {
    write_ptx(
        "#define ADD(p, order, scope) atomic_fetch_add_explicit(p, 1, order, scope)\n"
        "kernel void k(global atomic_int *g, local atomic_int *l, global atomic_long *w) {"
        "  ADD(g, memory_order_relaxed, memory_scope_device);"
        "  ADD(l, memory_order_acquire, memory_scope_work_group);"
        "  ADD(g + 1, memory_order_seq_cst, memory_scope_all_svm_devices);"
        "  atomic_fetch_min_explicit(w, -1, memory_order_release, memory_scope_sub_group);"
        "  int x = atomic_load_explicit(g + 2, memory_order_acquire, memory_scope_device);"
        "  atomic_store_explicit(g + 3, x, memory_order_release, memory_scope_work_group);"
        "  atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel,"
        "                         memory_scope_work_item); }");
    assert_has("atom.relaxed.gpu.global.add.u32");
    assert_has("atom.acquire.cta.shared.add.u32");
    assert_has("fence.sc.sys");
    assert_has("atom.acq_rel.sys.global.add.u32");
    assert_has("atom.release.cta.global.min.s64");
    assert_has("ld.acquire.gpu.global");
    assert_has("st.release.cta.global");
}

TEST_ONCE(a_warp_votes_only_at_branches_around_a_collective) {
    write_ptx(
        "kernel void k(global int *x) { int i = get_local_id(0);"
        "  while (x[i]) i = x[i]; x[0] = sub_group_shuffle_xor(i, 1); }");
    assert_has(", 31, -1;"); /* The shuffle waits for the whole warp. */
    assert_lacks("vote");
    write_ptx(
        "kernel void k(global int *x) { int i = get_local_id(0);"
        "  while (x[i]) i = sub_group_shuffle_xor(x[i], 1); }");
    assert_has("vote.sync.ballot");
    assert_lacks(", 31, -1;");
    assert_lacks("activemask");
}

TEST_ONCE(a_warp_that_stays_together_does_not_vote) {
    write_ptx(
        "kernel void k(global int *x, int n) { int a = x[get_local_id(0)];"
        "  for (int i = 0; i < n; i++) a += work_group_reduce_add(a); x[0] = a; }");
    assert_lacks("vote");
    write_ptx(
        "kernel void k(global int *x, int n) { int a = get_local_id(0), i = 0;"
        "  while (x[i + a]) i++; if (i < n) x[0] = sub_group_shuffle_xor(a, 1); }");
    assert_has("vote.sync.ballot");
}

TEST_ONCE(a_loaded_pointer_is_global_unless_another_kind_could_be_there) {
#define INDIRECT(start)                                                                       \
    "kernel void k(global ulong *x, local int *l) { int *global *p = (int *global *)x;" start \
    "p[x[0]][0] = l[0]; }"
    write_ptx(INDIRECT(""));
    assert_lacks("st.b32");
    write_ptx(INDIRECT("p[1] = l;"));
    assert_has("st.b32");
}

TEST_ONCE(division_and_roots_are_exact_on_request) {
#define LOOSE "kernel void k(global float *x) { x[0] = x[1] / x[2]; x[3] = sqrt(x[4]); }"
    write_ptx(LOOSE);
    assert_has("rcp.approx.ftz.f32");
    assert_lacks("div.");
    assert_has("sqrt.approx.f32");
    ptx = ptx_with_options(LOOSE, "sm_90", "-cl-fp32-correctly-rounded-divide-sqrt");
    assert_has("div.rn.f32");
    assert_has("sqrt.rn.f32");
}

TEST_ONCE(any_architecture_from_volta_on_can_be_named) {
    static const char source[] =
        "kernel void k(global int *x) { *x = sub_group_reduce_add(*x); printf(\"%d\", *x); }";
    write_for("sm_70", source);
    assert_has(".target sm_70");
    write_for("sm_87", source);
    assert_has(".target sm_86");
    write_for("sm_130", source);
    assert_has(".target sm_90");
    assert_refused(try_for(source, "sm_61"), FALX_UNSUPPORTED, "sm_70");
}

TEST_ONCE(what_cuda_lacks_is_refused_by_name) {
    assert_refused(try_for("kernel void big(global int *x) { local int l[13000]; l[*x] = 1;"
                           "  barrier(CLK_LOCAL_MEM_FENCE); *x = l[5]; }",
                           "sm_90"),
                   FALX_BUILD, "\"big\" declares 52000 bytes of local memory");
    assert_refused(
        try_for("kernel void deep(global int *x) { volatile int own[200000]; *x = own[*x]; }",
                "sm_90"),
        FALX_BUILD, "\"deep\" has 800000 bytes of private memory");
    assert_refused(
        try_for("__attribute__((intel_reqd_sub_group_size(8))) kernel void k() {}", "sm_90"),
        FALX_UNSUPPORTED, "sub-group");
}
