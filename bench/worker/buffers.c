/* Rows for buffers. Their traits make side_alloc give buffers. */
#include "worker.h"

enum { SMALL_BYTES = 4096, LARGE_BYTES = 64 << 20, PER_BATCH = 100 };

double measure_buffer_chain(const bench_job *job) { return measure_submit(job); }

static void live_and_die(counter *count) {
    side_memory *scratch = side_alloc(SMALL_BYTES);
    side_set_arg(count->call, 1, MEMORY(scratch));
    counter_launch(count, 1);
    side_free(scratch);
}

static void life_batch(void *count) {
    for (int i = 0; i < PER_BATCH; i++) live_and_die(count);
    side_wait();
}

double measure_buffer_life(const bench_job *job) {
    side_memory *first = side_alloc(SMALL_BYTES);
    counter count = counter_create_with(job, "count_through", MEMORY(first));
    double cost = time_batches(job, life_batch, &count) / PER_BATCH;
    counter_finish(&count);
    side_free(first);
    return cost;
}

typedef struct mapped {
    side_memory *buffer;
    size_t bytes;
    uint32_t visits; /* also counted in the buffer's first word */
} mapped;

static void map_batch(void *state) {
    mapped *map = state;
    for (int i = 0; i < PER_BATCH; i++, map->visits++) {
        uint32_t *words = side_map(map->buffer, map->bytes);
        words[0]++;
        side_unmap(map->buffer, words);
    }
}

static double time_maps(const bench_job *job, size_t bytes) {
    mapped map = {side_alloc(bytes), bytes, 0};
    side_write(map.buffer, &map.visits, sizeof map.visits);
    double cost = time_batches(job, map_batch, &map) / PER_BATCH;

    uint32_t counted = 0;
    side_read(&counted, map.buffer, sizeof counted);
    if (counted != map.visits) side_fail("wrong result: %u maps counted %u", map.visits, counted);
    side_free(map.buffer);
    return cost;
}

double measure_map_small(const bench_job *job) { return time_maps(job, SMALL_BYTES); }
double measure_map_large(const bench_job *job) { return time_maps(job, LARGE_BYTES); }

double measure_live_buffers(const bench_job *job) {
    enum { LIVE = 10000 };
    static side_memory *others[LIVE];
    for (int i = 0; i < LIVE; i++) others[i] = side_alloc(SMALL_BYTES);
    counter count = counter_create_with(job, "count_through", MEMORY(others[0]));
    for (int i = 0; i < LIVE; i++) {
        side_set_arg(count.call, 1, MEMORY(others[i]));
        counter_launch(&count, 1);
    }
    counter_finish(&count);

    double cost = measure_buffer_chain(job);
    for (int i = 0; i < LIVE; i++) side_free(others[i]);
    return cost;
}

/* The last launch always has write access, and so must wait for every one before it. */
static double time_held(const bench_job *job, bool readers) {
    enum { HELD = 100000 };
    side_memory *step = side_alloc(sizeof(uint32_t));
    side_write(step, &(uint32_t){1}, sizeof(uint32_t));
    counter count = counter_create_with(job, "count_by", readers ? READ_ONLY(step) : MEMORY(step));
    counter_launch(&count, 1);
    side_wait();

    side_hold();
    double start = now_us();
    counter_launch(&count, HELD - 1);
    side_set_arg(count.call, 1, MEMORY(step));
    counter_launch(&count, 1);
    side_resume();
    side_wait();
    double cost = (now_us() - start) / HELD;
    counter_finish(&count);
    side_free(step);
    return cost;
}

double measure_held_writers(const bench_job *job) { return time_held(job, false); }
double measure_held_readers(const bench_job *job) { return time_held(job, true); }
