/* Uses every feature, and returns while falx's threads are still at work. */
#include <stdlib.h>

#include "stress/support/scenes.h"

enum { BYTES = 4 << 20 };

__attribute__((visibility("default"))) bool plugin_run(void);

bool plugin_run(void) {
    falx_error *err = NULL;
    falx_device *device = falx_device_open(getenv("FALX_TEST_DEVICE"), &err);
    stage_play_all(device);
    falx_queue *queue = falx_queue_create(device, NULL, &err);
    void *memory = falx_alloc(device, FALX_MEMORY_DEVICE, BYTES, 1, &err);
    for (int i = 0; i < 8; i++)
        falx_fill(queue, memory, &i, sizeof i, BYTES / sizeof i, NULL, &err);
    falx_free(memory, &err);
    falx_queue_release(queue);
    return !err;
}

/* The dynamic linker's lock is held during these two. */
__attribute__((constructor, destructor)) static void run_within_the_linker(void) {
    if (getenv("PLUGIN_RUNS_WITHIN_LINKER") && !plugin_run()) abort();
}
