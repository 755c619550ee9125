/* Random kernels give what an interpreter gives, over ranges and groups of awkward shapes, with
 * every array ending at a guard page. FALX_TEST_SEEDS="FIRST COUNT" runs other seeds. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/cpu_test.h"
#include "support/guarded.h"
#include "support/machine.h"
#include "support/seeds.h"

enum { KERNELS_PER_PROGRAM = 6, DEFAULT_SEEDS = 72, LAUNCHES = 8, ARRAYS = 6 };

static machine_launch pick_launch(const machine_kernel *k, uint64_t *state) {
    machine_launch l = {.argument =
                            (uint32_t)PICK(state, 0, 1, 2, 3, 7, 16, 20, 33, 64, 100, 1000)};
    l.local[0] = PICK(state, 1, 2, 3, 8, 16, 17, 32, 48, 64, 100, 128, 256);
    l.local[1] = PICK(state, 1, 1, 1, 2, 3, 8, 33);
    l.local[2] = PICK(state, 1, 1, 1, 2, 3);
    for (int axis = 2; l.local[0] * l.local[1] * l.local[2] > MAX_ITEMS; axis--) l.local[axis] = 1;
    if (k->required_size[0]) memcpy(l.local, k->required_size, sizeof l.local);
    for (int axis = 0; axis < 3; axis++) {
        l.global[axis] = l.local[axis] * (axis ? PICK(state, 1, 1, 2) : PICK(state, 1, 2, 3));
        l.offset[axis] = PICK(state, 0, 0, 0, 5);
    }
    /* Where 32-bit ids wrap. */
    if (test_random(state) % 4 == 0)
        l.offset[0] = PICK(state, 1ULL << 31, 1ULL << 32) - PICK(state, 3, 21, 64);
    return l;
}

static size_t array_bytes(const machine_launch *l, int index) {
    static const size_t per_item[] = {4 * OUTPUTS, 4 * OUTPUTS, OUTPUTS, 8 * OUTPUTS, 8};
    return index == ARRAYS - 1 ? 4 * TALLIES
                               : per_item[index] * l->global[0] * l->global[1] * l->global[2];
}

static void compare_arrays(const machine_kernel *k, const machine_launch *l, void **expected,
                           void **actual) {
    for (int i = 0; i < ARRAYS; i++) {
        const char *a = expected[i], *b = actual[i];
        for (size_t at = 0; at < array_bytes(l, i); at++) {
            if (a[at] == b[at]) continue;
            machine_print_prelude(stderr);
            machine_print(k, stderr);
            fail_msg("seed %" PRIu64
                     ": byte %zu of array %d differs; global %zux%zux%zu, local "
                     "%zux%zux%zu, offset %zu, argument %u",
                     k->seed, at, i, l->global[0], l->global[1], l->global[2], l->local[0],
                     l->local[1], l->local[2], l->offset[0], l->argument);
        }
    }
}

/* False if the launch has no defined result. */
static bool check_launch(const machine_kernel *k, falx_kernel *kernel, const uint8_t *input,
                         uint64_t *state) {
    machine_launch l = pick_launch(k, state);
    void *expected[ARRAYS], *actual[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        expected[i] = guarded_alloc(array_bytes(&l, i));
        actual[i] = guarded_alloc(array_bytes(&l, i));
    }
    l.input = input;
    l.words = expected[0];
    l.backwards = expected[1];
    l.bytes = expected[2];
    l.pairs = expected[3];
    l.results = expected[4];
    l.tallies = expected[5];
    bool defined = machine_run(k, &l);
    if (defined) {
        size_t given = k->sees_groups || test_random(state) % 2;
        test_run(.kernel = kernel, .global = {l.global[0], l.global[1], l.global[2]},
                 .local = {l.local[0] * given, l.local[1] * given, l.local[2] * given},
                 .offset = {l.offset[0], l.offset[1], l.offset[2]},
                 FALX_ARGS(falx_u32(l.argument), falx_ptr(input), falx_ptr(actual[0]),
                           falx_ptr(actual[1]), falx_ptr(actual[2]), falx_ptr(actual[3]),
                           falx_ptr(actual[4]), falx_ptr(actual[5])));
        compare_arrays(k, &l, expected, actual);
    }
    for (int i = 0; i < ARRAYS; i++) {
        guarded_free(expected[i], array_bytes(&l, i));
        guarded_free(actual[i], array_bytes(&l, i));
    }
    return defined;
}

static size_t check_program(uint64_t first, size_t count, const uint8_t *input) {
    static machine_kernel kernels[KERNELS_PER_PROGRAM];
    char *source = NULL;
    size_t length = 0, compared = 0;
    FILE *text = open_memstream(&source, &length);
    assert_non_null(text);
    machine_print_prelude(text);
    for (size_t i = 0; i < count; i++) {
        machine_generate(&kernels[i], first + i);
        machine_print(&kernels[i], text);
    }
    assert_int_equal(fclose(text), 0);
    falx_program *program = falx_build(
        fixture.device,
        FALX_DESC(falx_program_desc, .opencl_c = source, .options = "-cl-std=CL3.0 -w"), &err);
    if (!program) fputs(source, stderr);
    free(source);
    assert_ok();
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "k%" PRIu64, first + i);
        falx_kernel *kernel = falx_program_kernel(program, name, &err);
        uint64_t state = ~(first + i);
        for (int launch = 0; launch < LAUNCHES; launch++)
            compared += check_launch(&kernels[i], kernel, input, &state);
    }
    falx_program_release(program);
    return compared;
}

CPU_TEST(random_kernels_match_the_interpreter) {
    seeds asked = seeds_asked(DEFAULT_SEEDS);
    uint64_t first = asked.first, count = asked.count, state = 1, compared = 0;
    uint8_t *input = guarded_alloc(INPUT_BYTES);
    for (size_t i = 0; i < INPUT_BYTES; i++) input[i] = (uint8_t)test_random(&state);
    for (uint64_t done = 0; done < count; done += KERNELS_PER_PROGRAM)
        compared += check_program(
            first + done, count - done < KERNELS_PER_PROGRAM ? count - done : KERNELS_PER_PROGRAM,
            input);
    guarded_free(input, INPUT_BYTES);
    assert_true(compared > count * LAUNCHES / 2);
}
