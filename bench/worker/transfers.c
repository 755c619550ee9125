/* Rows for large copies between ordinary memory and a GPU's. */
#include "worker.h"

enum { WORDS = 128 << 20, BYTES = 4 * WORDS };

typedef struct transfer {
    side_memory *device;
    uint32_t *from, *to;
} transfer;

static void upload(void *state) {
    transfer *copy = state;
    side_write(copy->device, copy->from, BYTES);
}

static void download(void *state) {
    transfer *copy = state;
    side_read(copy->to, copy->device, BYTES);
}

static double time_transfer(const bench_job *job, bool up) {
    transfer copy = {side_alloc(BYTES), side_calloc(BYTES), side_calloc(BYTES)};
    for (uint32_t i = 0; i < WORDS; i++) copy.from[i] = ~i;
    if (!up) upload(&copy);
    double cost = time_batches(job, up ? upload : download, &copy) / 1e3;
    if (up) download(&copy);

    for (uint32_t i = 0; i < WORDS; i++)
        if (copy.to[i] != ~i) side_fail("wrong result in word %u", i);
    side_free(copy.device);
    free(copy.from);
    free(copy.to);
    return cost;
}

double measure_upload(const bench_job *job) { return time_transfer(job, true); }
double measure_download(const bench_job *job) { return time_transfer(job, false); }
