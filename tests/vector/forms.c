/* GRAPH-38: a random kernel gives the same bits in vectors, with all that the writer does to its
 * loops and accesses, as it gives one item at a time. Its pointers may overlap, its build may allow
 * fast math, and every array ends at a guard page. FALX_TEST_SEEDS="FIRST COUNT" runs other seeds.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/cpu_test.h"
#include "support/guarded.h"
#include "support/recipe.h"
#include "support/seeds.h"

enum { KERNELS_PER_PROGRAM = 4, DEFAULT_SEEDS = 48, LAUNCHES = 6 };

enum { TABLE, PICKS, ROWS, OWN, OTHER, RESULT, SPREAD, COUNTS, ARRAYS };

typedef struct launch {
    size_t global[2], local[2], offset, items;
    uint32_t bound, width;
    size_t
        overlap; /* 0: none; 1: `other` is `own`; 2: it is one slot on; 3: `result` is in `own` */
    uint64_t data;
} launch;

static launch pick_launch(const recipe *r, uint64_t *state) {
    launch l = {.local = {PICK(state, 1, 7, 16, 16, 48, 64, 128, 256), 1},
                .data = test_random(state)};
    if (r->has_rows && l.local[0] <= 64) l.local[1] = PICK(state, 1, 3, 4);
    if (r->required_size) l.local[0] = r->required_size, l.local[1] = 1;
    l.global[0] = l.local[0] * PICK(state, 1, 3, 5, 11);
    l.global[1] = l.local[1] * (r->has_rows ? PICK(state, 1, 2) : 1);
    l.items = l.global[0] * l.global[1];
    l.offset = PICK(state, 0, 0, 0, 0, 3, 64);
    l.bound = (uint32_t)PICK(state, 0, 1, 5, 33, l.global[0] - 1, l.global[0], l.global[0], 4096);
    l.width = (uint32_t)PICK(state, 1, 2, 4, 7, 8, 16, 19, 32, 64);
    l.overlap = r->is_restricted ? 0 : PICK(state, 0, 1, 2, 3);
    return l;
}

static size_t word_count(const launch *l, int array) {
    switch (array) {
    case TABLE: return RECIPE_TABLE_WORDS;
    case ROWS: return 2 * l->items * l->width;
    case OWN:
    case OTHER: return RECIPE_SLOTS * l->items;
    case SPREAD: return RECIPE_ROUNDS * l->items - l->items / 3;
    case COUNTS: return RECIPE_BINS + l->items;
    default: return l->items;
    }
}

static void fill_arrays(const launch *l, uint32_t **arrays) {
    uint64_t state = l->data;
    for (int a = 0; a < ARRAYS; a++) {
        arrays[a] = guarded_alloc(4 * word_count(l, a));
        for (size_t i = 0; a != COUNTS && a != PICKS && i < word_count(l, a); i++)
            memcpy(&arrays[a][i], &(float){(float)(test_random(&state) % 4096) / 1024 - 2}, 4);
    }
    for (uint32_t i = 0; i < l->items; i++) { /* a permutation */
        size_t other = test_random(&state) % (i + 1);
        arrays[PICKS][i] = arrays[PICKS][other];
        arrays[PICKS][other] = i;
    }
}

static void run(const recipe *r, falx_kernel *kernel, const launch *l, uint32_t **arrays) {
    fill_arrays(l, arrays);
    size_t slot = r->layout == SLOTS_APART ? l->items : 1;
    uint32_t *other =
        l->overlap == 1 || l->overlap == 2 ? arrays[OWN] + (l->overlap - 1) * slot : arrays[OTHER];
    uint32_t *result = arrays[l->overlap == 3 && r->layout == SLOTS_APART ? OWN : RESULT];
    test_run(.kernel = kernel, .global = {l->global[0], l->global[1]},
             .local = {l->local[0], l->local[1]}, .offset = {l->offset},
             FALX_ARGS(falx_ptr(arrays[TABLE]), falx_ptr(arrays[PICKS]), falx_ptr(arrays[ROWS]),
                       falx_ptr(arrays[OWN]), falx_ptr(other), falx_ptr(result),
                       falx_ptr(arrays[SPREAD]), falx_ptr(arrays[COUNTS]), falx_u32(l->bound),
                       falx_u32(l->width), falx_u32(word_count(l, SPREAD)), falx_f32(1.7F)));
}

static void check_launch(const recipe *r, falx_kernel *const kernels[2], const char *options,
                         uint64_t *state) {
    launch l = pick_launch(r, state);
    uint32_t *arrays[2][ARRAYS];
    for (int plain = 0; plain < 2; plain++) run(r, kernels[plain], &l, arrays[plain]);
    for (int a = 0; a < ARRAYS; a++) {
        for (size_t i = 0; i < word_count(&l, a); i++) {
            if (arrays[0][a][i] == arrays[1][a][i]) continue;
            recipe_print_prelude(stderr);
            recipe_print(r, false, stderr);
            fail_msg("seed %" PRIu64
                     " with %s: word %zu of array %d is %08x, not %08x; global %zux%zu, "
                     "local %zux%zu, offset %zu, bound %u, width %u, overlap %zu",
                     r->seed, options, i, a, arrays[0][a][i], arrays[1][a][i], l.global[0],
                     l.global[1], l.local[0], l.local[1], l.offset, l.bound, l.width, l.overlap);
        }
        for (int plain = 0; plain < 2; plain++)
            guarded_free(arrays[plain][a], 4 * word_count(&l, a));
    }
}

static void check_program(uint64_t first, size_t count) {
    static const char *const choices[] = {"-w", "-w -cl-fast-relaxed-math", "-w -cl-mad-enable",
                                          "-w -cl-unsafe-math-optimizations"};
    const char *options = choices[first / KERNELS_PER_PROGRAM % 4];
    recipe recipes[KERNELS_PER_PROGRAM];
    char *source = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&source, &length);
    assert_non_null(text);
    recipe_print_prelude(text);
    for (size_t i = 0; i < count; i++) {
        recipes[i] = recipe_choose(first + i);
        recipe_print(&recipes[i], false, text);
        recipe_print(&recipes[i], true, text);
    }
    assert_int_equal(fclose(text), 0);
    falx_program *program = falx_build(
        fixture.device, FALX_DESC(falx_program_desc, .opencl_c = source, .options = options), &err);
    if (!program) fputs(source, stderr);
    free(source);
    assert_ok();
    for (size_t i = 0; i < count; i++) {
        falx_kernel *kernels[2];
        for (int plain = 0; plain < 2; plain++) {
            char name[32];
            snprintf(name, sizeof name, "%s%" PRIu64, plain ? "plain" : "k", first + i);
            kernels[plain] = falx_program_kernel(program, name, &err);
        }
        uint64_t state = ~(first + i);
        for (int n = 0; n < LAUNCHES; n++) check_launch(&recipes[i], kernels, options, &state);
    }
    falx_program_release(program);
}

CPU_TEST(random_kernels_give_the_same_bits_in_every_form) {
    seeds asked = seeds_asked(DEFAULT_SEEDS);
    for (uint64_t done = 0; done < asked.count; done += KERNELS_PER_PROGRAM)
        check_program(asked.first + done, asked.count - done < KERNELS_PER_PROGRAM
                                              ? asked.count - done
                                              : KERNELS_PER_PROGRAM);
}
