/* The triad in C, tuned to find what the cores can stream: a pinned thread on each, huge pages,
 * and a choice of stores that fill the cache or pass it by, in the widest vectors or in half. */
#include <immintrin.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "side.h"

struct side_call {
    float *a;
    const float *b, *c;
    float scalar;
    size_t count;
};

enum { LINE = 16, HUGE_PAGE = 2 << 20 };

#define DEFINE_TRIAD(name, features, bits, store)                                                \
    __attribute__((target(features))) static void name(side_call on, size_t first, size_t end) { \
        for (size_t i = first; i < end; i += (bits) / 32)                                        \
            _mm##bits##_##store##_ps(on.a + i,                                                   \
                                     _mm##bits##_fmadd_ps(_mm##bits##_set1_ps(on.scalar),        \
                                                          _mm##bits##_load_ps(on.c + i),         \
                                                          _mm##bits##_load_ps(on.b + i)));       \
        _mm_sfence();                                                                            \
    }

DEFINE_TRIAD(store_256, "avx2,fma", 256, store)
DEFINE_TRIAD(stream_256, "avx2,fma", 256, stream)
DEFINE_TRIAD(store_512, "avx512f", 512, store)
DEFINE_TRIAD(stream_512, "avx512f", 512, stream)

static const struct {
    const char *name;
    void (*run)(side_call on, size_t first, size_t end);
} loops[] = {{"AVX2", store_256},
             {"AVX2, streaming stores", stream_256},
             {"AVX-512", store_512},
             {"AVX-512, streaming stores", stream_512}};

const int side_setting_count = sizeof loops / sizeof *loops;
const unsigned side_freedoms = SIDE_ANY_GROUPS;

static int loop;
static size_t threads;
static pthread_barrier_t gate;
static const side_call *current;

/* Allocations end on a huge page, so the last line may run past the count. */
static void take_share(size_t thread) {
    pthread_barrier_wait(&gate);
    size_t lines = (current->count + LINE - 1) / LINE;
    loops[loop].run(*current, lines * thread / threads * LINE,
                    lines * (thread + 1) / threads * LINE);
    pthread_barrier_wait(&gate);
}

static void *serve(void *thread) {
    for (;;) take_share((size_t)thread);
    return NULL;
}

const char *side_open(const char *device_id) {
    (void)device_id;
    cpu_set_t allowed, one;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) side_fail("cannot list the cores");
    threads = (size_t)CPU_COUNT(&allowed);
    pthread_barrier_init(&gate, NULL, (unsigned)threads);
    for (size_t core = 0, started = 0; started < threads; core++) {
        if (!CPU_ISSET(core, &allowed)) continue;
        pthread_t thread = pthread_self();
        if (started && pthread_create(&thread, NULL, serve, (void *)started) != 0)
            side_fail("cannot start a thread");
        started++;
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        pthread_setaffinity_np(thread, sizeof one, &one);
    }
    return "tuned C";
}

const char *side_configure(int setting, unsigned row_traits) {
    (void)row_traits;
    loop = setting;
    bool usable = setting < 2 ? __builtin_cpu_supports("avx2") : __builtin_cpu_supports("avx512f");
    return usable ? loops[setting].name : NULL;
}

side_memory *side_alloc(size_t bytes) {
    bytes = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *memory = aligned_alloc(HUGE_PAGE, bytes);
    if (!memory) side_fail("out of memory");
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void side_free(side_memory *memory) { free(memory); }
void side_write(side_memory *to, const void *from, size_t bytes) { memcpy(to, from, bytes); }
void side_read(void *to, side_memory *from, size_t bytes) { memcpy(to, from, bytes); }

side_call *side_prepare(side_program *program, const side_call_desc *desc) {
    (void)program;
    if (strcmp(desc->kernel, "triad") != 0) side_not_offered("it has only the triad");
    const side_arg *args = desc->args;
    side_call *call = side_calloc(sizeof *call);
    *call =
        (side_call){(float *)args[0].value.memory, (float *)args[1].value.memory,
                    (float *)args[2].value.memory, args[3].value.f32, (size_t)args[4].value.i32};
    return call;
}

void side_discard(side_call *call) { free(call); }

void side_launch(side_call *call) {
    current = call;
    take_share(0);
}

void side_wait(void) {}
