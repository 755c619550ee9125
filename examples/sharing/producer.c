/* One process owns device memory, and another works on it in place. For each frame the producer
 * writes the numbers, the consumer replays its graph on them, and the producer checks them. After
 * the start the two queues keep step through signals, and neither host thread takes part. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "example.h"
#include "offer.h"

static const char source[] =
    "kernel void make(global uint *x, uint frame) {\n"
    "    x[get_global_id(0)] = get_global_id(0) + frame;\n"
    "}\n"
    "kernel void check(global const uint *x, uint frame, global uint *wrong) {\n"
    "    uint i = get_global_id(0);\n"
    "    if (x[i] != 3 * (i + frame) + 1) atomic_inc(wrong);\n"
    "}\n";

/* Starts the consumer with the offer as its input. Returns once it has opened the handles. */
static pid_t start_consumer(const offer *o, falx_error **err) {
    int ends[2];
    pid_t child = 0;
    if (*err) return 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        falx_error_set(err, FALX_RUNTIME, "cannot make a socket");
        return 0;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *arguments[] = {(char *)example_file("consumer"), NULL};
    if (posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ) != 0) child = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    char answer;
    if (send(ends[0], o, sizeof *o, MSG_NOSIGNAL) != sizeof *o || read(ends[0], &answer, 1) != 1)
        falx_error_set(err, FALX_RUNTIME, "the consumer did not start");
    close(ends[0]);
    return child;
}

static void produce(falx_device *device, void *user, falx_error **err) {
    (void)user;
    const char *id = falx_device_describe(device, NULL)->id;
    falx_queue *queue = falx_queue_create(device, NULL, err);
    falx_program *program =
        falx_build(device, FALX_DESC(falx_program_desc, .opencl_c = source), err);
    uint32_t *wrong = falx_alloc(device, FALX_MEMORY_DEVICE, 1, sizeof *wrong, err);
    uint32_t *x =
        falx_alloc_with(device,
                        FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_DEVICE,
                                  .bytes = COUNT * sizeof *x, .flags = FALX_ALLOC_SHAREABLE),
                        err);
    falx_signal *ready = falx_signal_create(device, err);
    falx_signal *done = falx_signal_create(device, err);

    offer o = {0};
    snprintf(o.device, sizeof o.device, "%s", id);
    falx_ipc_export(x, &o.frame, err);
    falx_signal_export(ready, &o.ready, err);
    falx_signal_export(done, &o.done, err);
    pid_t consumer = start_consumer(&o, err);

    double start = example_seconds();
    falx_kernel *make = falx_program_kernel(program, "make", err);
    falx_kernel *check = falx_program_kernel(program, "check", err);
    falx_fill(queue, wrong, &(uint32_t){0}, sizeof *wrong, 1, NULL, err);
    for (uint32_t frame = 1; frame <= FRAMES; frame++) {
        falx_launch(queue,
                    FALX_DESC(falx_launch_desc, .kernel = make, .global = {COUNT},
                              FALX_ARGS(falx_ptr(x), falx_u32(frame))),
                    NULL, err);
        falx_signal_raise(queue, ready, NULL, err);
        falx_signal_follow(queue, done, frame, NULL, err);
        falx_launch(queue,
                    FALX_DESC(falx_launch_desc, .kernel = check, .global = {COUNT},
                              FALX_ARGS(falx_ptr(x), falx_u32(frame), falx_ptr(wrong))),
                    NULL, err);
    }
    uint32_t mistakes = 0;
    falx_copy(queue, &mistakes, wrong, sizeof mistakes, NULL, err);
    if (falx_queue_wait(queue, err))
        printf("%s: %d frames of %zu MiB in %.3f s, %u numbers wrong\n", id, FRAMES,
               COUNT * sizeof *x >> 20, example_seconds() - start, mistakes);
    if (mistakes) falx_error_set(err, FALX_RUNTIME, "the consumer's results are wrong");

    /* A consumer that still waits for a frame now gets an error. */
    falx_signal_release(ready);
    int status = 0;
    if (consumer && (waitpid(consumer, &status, 0) < 0 || status != 0))
        falx_error_set(err, FALX_RUNTIME, "the consumer failed");
    falx_signal_release(done);
    falx_free(x, err);
    falx_free(wrong, err);
    falx_program_release(program);
    falx_queue_release(queue);
}

int main(void) {
    return example_on_every_device(produce, NULL,
                                   FALX_FEATURE_IPC_MEMORY | FALX_FEATURE_IPC_SIGNALS);
}
