/* What reaches the driver when programs are loaded and kernels launched. */
#include <elf.h>

#include "common.h"
#include "compiler/interface.h"

static const char foreign[] = PTX_PRELUDE
    ".visible .entry scale(.param .u8 flag, .param .u64 data, .param .f32 by) { ret; }\n";

static struct {
    stand_in_launch last;
    unsigned char parameters[256];
    size_t count;
} seen;

static void watch(const stand_in_launch *launch) {
    seen.last = *launch;
    memcpy(seen.parameters, launch->parameters, launch->parameter_bytes);
    seen.count++;
}

static void watch_with(void (*watcher)(const stand_in_launch *launch)) {
    seen.count = 0;
    stand_in_watch(watcher);
}

static struct {
    uint64_t items, next[3];
    bool wrong;
} cover;

/* Pieces come with dimension 0 fastest; each must start where the one before it ended. */
static void watch_pieces(const stand_in_launch *launch) {
    watch(launch);
    ptx_grid piece;
    memcpy(&piece, seen.parameters + launch->parameter_bytes - sizeof piece, sizeof piece);
    cover.items += (uint64_t)piece.items[0] * piece.items[1] * piece.items[2];
    bool carry = true;
    for (int d = 0; d < 3; d++) {
        uint64_t span = (uint64_t)launch->grid[d] * launch->block[d];
        cover.wrong |= piece.first_id[d] != piece.grid.global_offset[d] + cover.next[d] ||
                       piece.first_group[d] * launch->block[d] != cover.next[d] ||
                       span > INT32_MAX || span - piece.items[d] >= launch->block[d];
        if (carry) cover.next[d] += piece.items[d];
        carry = carry && cover.next[d] == piece.grid.global_size[d];
        if (carry) cover.next[d] = 0;
    }
}

TEST(huge_ranges_are_covered_exactly_once) {
    falx_kernel *kernel =
        test_kernel("kernel void k(char c) { if (c) *(global uint *)8 = get_work_dim(); }", "k");
    static const size_t ranges[][3] = {
        {(5ULL << 31) + 3, 1, 1}, {300, 70001, 1}, {257, 2, 200000}, {1ULL << 32, 65536, 1}};
    for (size_t i = 0; i < 4; i++) {
        const size_t *range = ranges[i];
        memset(&cover, 0, sizeof cover);
        watch_with(watch_pieces);
        test_run(.kernel = kernel, .global = {range[0], range[1], range[2]}, .offset = {5, 6, 7},
                 FALX_ARGS(falx_i8(1)));
        assert_true(seen.count > 1);
        assert_false(cover.wrong);
        assert_int_equal(cover.items, range[0] * range[1] * range[2]);
    }
}

static bool ran_wide(void) {
    return !strncmp(seen.last.kernel, PTX_WIDE_PREFIX, strlen(PTX_WIDE_PREFIX));
}

TEST(a_large_range_takes_four_groups_to_a_block) {
    falx_kernel *kernel = test_kernel(
        "kernel void k(global int *x, local int *l) { l[0] = 1; x[get_global_id(0)] = l[1]; }",
        "k");
    watch_with(watch);
    test_run(.kernel = kernel, .global = {64 * 1001UL}, .local = {64},
             FALX_ARGS(falx_ptr(NULL), falx_local(8)));
    assert_true(ran_wide());
    assert_int_equal(seen.last.grid[0], 251);
    assert_int_equal(seen.last.shared_bytes, 3 * LOCAL_ALIGNMENT + 8);

    /* Too few items, ids past 31 bits, and too much local memory. */
    static const size_t plain[][3] = {
        {6400, 0, 8}, {64000, INT32_MAX - 64000, 8}, {64000, 0, 20000}};
    for (size_t i = 0; i < 3; i++) {
        test_run(.kernel = kernel, .global = {plain[i][0]}, .offset = {plain[i][1]}, .local = {64},
                 FALX_ARGS(falx_ptr(NULL), falx_local(plain[i][2])));
        assert_false(ran_wide());
        assert_int_equal(seen.last.grid[0], plain[i][0] / 64);
    }
}

TEST(groups_are_tiles_but_flat_where_the_kernel_has_no_guard) {
    falx_program *program = test_program(
        "kernel void rows(global int *x) { x[get_global_id(1)] = 1; }"
        "kernel void line(global int *x) { x[get_global_id(0)] = 1; }",
        NULL);
    watch_with(watch);
    test_run(.kernel = falx_program_kernel(program, "rows", &err), .global = {1000, 1001},
             FALX_ARGS(falx_ptr(NULL)));
    assert_memory_equal(seen.last.block, ((unsigned[]){64, 4, 1}), sizeof seen.last.block);
    assert_memory_equal(seen.last.grid, ((unsigned[]){16, 251, 1}), sizeof seen.last.grid);
    test_run(.kernel = falx_program_kernel(program, "line", &err), .global = {3, 101},
             FALX_ARGS(falx_ptr(NULL)));
    assert_memory_equal(seen.last.block, ((unsigned[]){3, 1, 1}), sizeof seen.last.block);
    assert_int_equal(seen.last.grid[1], 101);
}

TEST(local_memory_may_pass_48_kib) {
    falx_kernel *kernel = test_kernel("kernel void k(local int *a, local int *b) {}", "k");
    watch_with(watch);
    test_run(.kernel = kernel, .global = {1}, FALX_ARGS(falx_local(1), falx_local(80000)));
    assert_int_equal(seen.last.shared_bytes, LOCAL_ALIGNMENT + 80000);
}

/* PRG-2 */
TEST(a_vendors_kernel_gets_its_arguments_and_nothing_else) {
    falx_program *program = build_code(foreign, strlen(foreign));
    falx_kernel *kernel = falx_program_kernel(program, "scale", &err);
    const falx_kernel_info *info = falx_kernel_describe(kernel, &err);
    assert_ok();
    assert_int_equal(info->parameter_count, 3);
    assert_int_equal(info->parameters[2].offset, 16);
    assert_int_equal(info->parameters[2].type, FALX_TYPE_UNKNOWN);

    watch_with(watch);
    test_run(.kernel = kernel, .global = {64, 6}, .local = {32, 2},
             FALX_ARGS(falx_u8(1), falx_u64(2), falx_f32(3)));
    assert_int_equal(seen.last.parameter_bytes, 20);
    assert_memory_equal(seen.parameters + 16, &(float){3}, 4);
    assert_memory_equal(seen.last.grid, ((unsigned[]){2, 3, 1}), sizeof seen.last.grid);

    falx_launch(fixture.queue,
                FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {1, 70000}, .local = {1, 1},
                          FALX_ARGS(falx_u8(1), falx_u64(2), falx_f32(3))),
                NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_error(FALX_UNSUPPORTED, "at most 65535 work-groups in dimension 1");
    falx_program_release(program);
}

TEST(ptx_that_falx_wrote_keeps_its_names_types_and_sizes) {
    const char *ptx = ptx_of(
        "__attribute__((reqd_work_group_size(8, 2, 1)))"
        "kernel void k(char c, global int *p, float f) { *p = c * f; }",
        "sm_80");
    assert_ok();
    falx_program *program = build_code(ptx, strlen(ptx));
    falx_kernel *kernel = falx_program_kernel(program, "k", &err);
    const falx_kernel_info *info = falx_kernel_describe(kernel, &err);
    assert_ok();
    assert_int_equal(info->parameter_count, 3);
    assert_int_equal(info->parameters[2].type, FALX_TYPE_F32);
    assert_int_equal(info->required_group_size[1], 2);

    watch_with(watch);
    test_run(.kernel = kernel, .global = {16, 2},
             FALX_ARGS(falx_i8(1), falx_ptr(NULL), falx_f32(3)));
    assert_int_equal(seen.last.parameter_bytes, 24 + offsetof(ptx_grid, first_group));
    falx_program_release(program);
}

/* PRG-2. The driver would read past the end of these. */
TEST(binaries_that_are_cut_short_never_reach_the_driver) {
    Elf64_Ehdr cubin = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                        .e_machine = EM_CUDA,
                        .e_shoff = sizeof cubin,
                        .e_shentsize = sizeof(Elf64_Shdr),
                        .e_shnum = 1};
    assert_refused(build_code(&cubin, sizeof cubin), FALX_BUILD, "the cubin is cut short");
    const uint32_t fatbin[] = {0xba55ed50, 1 | 16 << 16, 100, 0, 0, 0};
    assert_refused(build_code(fatbin, sizeof fatbin), FALX_BUILD, "the fatbin is cut short");
}

TEST(the_stand_in_says_that_it_cannot_run_kernels) {
    stand_in_watch(NULL);
    falx_kernel *kernel = test_kernel("kernel void k() {}", "k");
    falx_launch(fixture.queue, FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {1}), NULL,
                &err);
    falx_queue_wait(fixture.queue, &err);
    assert_error(FALX_UNSUPPORTED, "cuLaunchKernel");
}
