/* Opens the producer's memory, records its work on it once, and replays that for each frame. */
#include <stdio.h>

#include "offer.h"

static const char source[] =
    "kernel void triple(global uint *x) { x[get_global_id(0)] *= 3; }\n"
    "kernel void add_one(global uint *x) { x[get_global_id(0)] += 1; }\n";

static void launch(falx_queue *queue, falx_program *program, const char *name, uint32_t *x,
                   falx_error **err) {
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, name, err),
                          .global = {COUNT}, FALX_ARGS(falx_ptr(x))),
                NULL, err);
}

int main(void) {
    offer o;
    if (fread(&o, sizeof o, 1, stdin) != 1) {
        fputs("this program is for the producer to start\n", stderr);
        return 2;
    }
    o.device[sizeof o.device - 1] = '\0';

    falx_error *err = NULL;
    falx_device *device = falx_device_open(o.device, &err);
    falx_queue *queue = falx_queue_create(device, NULL, &err);
    falx_program *program =
        falx_build(device, FALX_DESC(falx_program_desc, .opencl_c = source), &err);
    uint32_t *x = falx_ipc_open(device, NULL, &o.frame, sizeof o.frame, &err);
    falx_signal *ready = falx_signal_open(device, &o.ready, sizeof o.ready, &err);
    falx_signal *done = falx_signal_open(device, &o.done, sizeof o.done, &err);

    falx_record_begin(queue, &err);
    launch(queue, program, "triple", x, &err);
    launch(queue, program, "add_one", x, &err);
    falx_plan *plan = falx_record_end(queue, &err);
    if (!err) puts("open"), fflush(stdout);

    for (uint64_t frame = 1; frame <= FRAMES; frame++) {
        falx_signal_follow(queue, ready, frame, NULL, &err);
        falx_replay(queue, plan, NULL, &err);
        falx_signal_raise(queue, done, NULL, &err);
    }
    bool ok = falx_queue_wait(queue, &err);
    if (!ok) fprintf(stderr, "consumer: %s\n", falx_error_message(err));

    falx_plan_release(plan);
    falx_ipc_close(x, &err);
    falx_signal_release(ready);
    falx_signal_release(done);
    falx_program_release(program);
    falx_queue_release(queue);
    falx_device_release(device);
    falx_error_free(err);
    return ok ? 0 : 1;
}
