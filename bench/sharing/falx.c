/* Each hand-off is a whole export, open, close and withdrawal. The CPU's device memory is the
 * host's, so the rows can read and write it in place. */
#include <err.h>
#include <falx/falx.h>
#include <stdlib.h>

#include "sharing.h"

static falx_error *error;
static falx_device *device;
static falx_queue *queue;
static falx_signal *ours, *theirs;
static falx_ipc_handle handle;

static void check(void) {
    if (error) errx(EXIT_FAILURE, "%s", falx_error_message(error));
}

void side_open(void) {
    device = falx_device_open("native_cpu:0", &error);
    queue = falx_queue_create(device, NULL, &error);
    check();
}

uint64_t *block_create(void) {
    uint64_t *block =
        falx_alloc_with(device,
                        FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_DEVICE, .bytes = BLOCK_BYTES,
                                  .flags = FALX_ALLOC_SHAREABLE),
                        &error);
    check();
    return block;
}

void block_give(const uint64_t *block) {
    falx_ipc_export(block, &handle, &error);
    check();
    pipe_send(&handle, sizeof handle);
}

const uint64_t *block_take(void) {
    pipe_receive(&handle, sizeof handle);
    const uint64_t *block = falx_ipc_open(device, NULL, &handle, sizeof handle, &error);
    check();
    return block;
}

void block_return(const uint64_t *block) {
    falx_ipc_close((void *)block, &error);
    check();
}

void block_reclaim(void) {
    falx_ipc_withdraw(&handle, &error);
    check();
}

void signals_connect(void) {
    ours = falx_signal_create(device, &error);
    falx_signal_export(ours, &handle, &error);
    check();
    pipe_send(&handle, sizeof handle);
    pipe_receive(&handle, sizeof handle);
    theirs = falx_signal_open(device, &handle, sizeof handle, &error);
    check();
}

void signal_send(uint64_t number) {
    uint64_t given = falx_signal_raise(queue, ours, NULL, &error);
    check();
    if (given != number) errx(EXIT_FAILURE, "wrong result");
}

void signal_await(uint64_t number) {
    falx_signal_wait(theirs, number, &error);
    check();
}
