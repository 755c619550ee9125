/* Sixteen threads play scenes on one stage for FALX_TEST_SECONDS. Between rounds they rest, and
 * what the process holds is measured: the last rounds may need no more than the first. */
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/sync.h"
#include "stress/support/scenes.h"
#include "stress/support/stress.h"
#include "support/gate.h"

enum { THREADS = 16, ROUNDS = 10, WARM_ROUNDS = 3, LEAST_SCENES = 15 /* in a round, each */ };

/* Each has room for the difference between one round's peak of activity and another's. */
enum { HEAP, RESIDENT, MAPPINGS, MEASURES };
static const struct {
    const char *name;
    size_t slack;
} measures[MEASURES] = {
    [HEAP] = {"KiB from malloc", 2048},
    [RESIDENT] = {"KiB resident", TEST_SANITIZED ? SIZE_MAX / 2 : 64 * 1024},
    [MAPPINGS] = {"mappings", TEST_SANITIZED ? SIZE_MAX / 2 : 256},
};

static stage shared;
static uint64_t seeds[THREADS], round_end;
static _Atomic uint64_t played;

static void play(size_t thread, void *user) {
    (void)user;
    for (int i = 0; i < LEAST_SCENES || clock_now() < round_end; i++, played++)
        stage_play_any(&shared, &seeds[thread]);
}

static size_t status_kib(const char *name) {
    blob text;
    assert_true(blob_read_path(&text, "/proc/self/status", MIB));
    size_t kib = strtoull(strstr(text.data, name) + strlen(name), NULL, 10);
    blob_free(&text);
    return kib;
}

#if TEST_SANITIZED
#include <sanitizer/allocator_interface.h>

/* ThreadSanitizer leaks address space at each dlopen and dlclose, and falx's map of addresses keeps
 * a table of this size for each 4 GiB that it has met. So blocks of that size are left out while
 * they live, but only as many as the address space has grown by. */
enum { TABLE_BYTES = 512 << 10, SPARE_TABLES = 4 };
static atomic_size_t tables;

__attribute__((visibility("default"))) void __sanitizer_malloc_hook(const volatile void *memory,
                                                                    size_t bytes) {
    if (memory && bytes == TABLE_BYTES) atomic_fetch_add_explicit(&tables, 1, memory_order_relaxed);
}

__attribute__((visibility("default"))) void __sanitizer_free_hook(const volatile void *memory) {
    if (__sanitizer_get_ownership(memory) && __sanitizer_get_allocated_size(memory) == TABLE_BYTES)
        atomic_fetch_sub_explicit(&tables, 1, memory_order_relaxed);
}

static size_t heap_bytes(void) {
    static size_t first_kib, first_tables;
    size_t kib = status_kib("VmSize:"), live = tables;
    if (!first_kib) first_kib = kib, first_tables = live;
    size_t grown_kib = kib - MIN(kib, first_kib);
    size_t excused = MIN(live, first_tables + SPARE_TABLES + grown_kib / (4 * GIB / KIB));
    print_message("%3zu tables, %5zu MiB more address space: ", live, grown_kib / KIB);
    return __sanitizer_get_current_allocated_bytes() - excused * TABLE_BYTES;
}
#else
static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}
#endif

static void measure(size_t now[MEASURES]) {
    now[HEAP] = heap_bytes() / KIB;
    now[RESIDENT] = status_kib("VmRSS:");
    blob text;
    assert_true(blob_read_path(&text, "/proc/self/maps", GIB));
    now[MAPPINGS] = 0;
    for (const char *c = text.data; *c; c++) now[MAPPINGS] += *c == '\n';
    blob_free(&text);
}

/* Some are closed in the background. One that leaked would keep this waiting until the alarm. */
static void await_descriptors(size_t count) {
    alarm(300);
    while (count_entries("/proc/self/fd") > count) usleep(1000);
    alarm(0);
}

TEST(gen_2_all_features_at_once_stay_right_and_level) {
    uint64_t seconds = stress_number("FALX_TEST_SECONDS", stress_is_long() ? 600 : 2);
    uint64_t seed = stress_seed();
    for (size_t i = 0; i < THREADS; i++) seeds[i] = test_random(&seed);
    /* A driver opens descriptors of its own when it is first used. */
    if (fixture.info->backend != FALX_BACKEND_CPU) stage_play_all(fixture.device);
    size_t descriptors = count_entries("/proc/self/fd");
    stage_open(&shared, fixture.device, &err);
    assert_ok();

    size_t level[MEASURES] = {0}, now[MEASURES];
    played = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        /* So that the compiler has its part too. */
        if (stress_is_long()) assert_true(falx_cache_clear(&err));
        round_end = clock_now() + seconds * SECOND / ROUNDS;
        test_in_parallel(THREADS, play, NULL);
        await_descriptors(descriptors);
        measure(now);
        print_message("%8lu scenes, %zu descriptors", played, descriptors);
        for (size_t m = 0; m < MEASURES; m++) {
            print_message(", %zu %s%s", now[m], measures[m].name, m + 1 < MEASURES ? "" : "\n");
            if (round < WARM_ROUNDS) level[m] = MAX(level[m], now[m]);
        }
    }
    assert_true(now[HEAP] > 0);
    assert_true(stage_close(&shared, &err));
    for (size_t m = 0; m < MEASURES; m++) assert_in_range(now[m], 0, level[m] + measures[m].slack);
}
