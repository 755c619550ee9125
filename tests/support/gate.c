#include "support/gate.h"

#include <stdlib.h>

static void block(void *user, falx_error **error) {
    gate *g = user;
    sem_post(&g->reached);
    while (sem_wait(&g->opened) != 0) continue;
    if (g->fails) falx_error_set(error, FALX_PERMISSION, "the gate stays shut");
}

static void remove_gate(void *user) {
    gate *g = user;
    gate_open(g);
    falx_event_wait(g->event, NULL);
    falx_event_release(g->event);
    free(g);
}

gate *gate_submit(falx_queue *queue) {
    gate *g = test_keep(calloc(1, sizeof *g), remove_gate);
    sem_init(&g->reached, 0, 0);
    sem_init(&g->opened, 0, 0);
    falx_host_task(queue, FALX_DESC(falx_host_task_desc, .run = block, .user = g),
                   FALX_SYNC(.event = &g->event), &err);
    assert_ok();
    return g;
}

void gate_reach(gate *g) {
    while (sem_wait(&g->reached) != 0) continue;
}

void gate_open(gate *g) { sem_post(&g->opened); }

static void release_slot(void *slot) {
    falx_event_release(*(falx_event **)slot);
    free(slot);
}

falx_event **test_event(void) { return test_keep(calloc(1, sizeof(falx_event *)), release_slot); }

falx_event *test_call(falx_queue *queue, void (*run)(void *, falx_error **), void *user,
                      falx_event *after) {
    falx_event **event = test_event();
    falx_host_task(queue, FALX_DESC(falx_host_task_desc, .run = run, .user = user),
                   FALX_SYNC(.after = &after, .after_count = after != NULL, .event = event), &err);
    assert_ok();
    return *event;
}

falx_event *test_store(falx_queue *queue, int *to, int value, falx_event *after) {
    falx_event **event = test_event();
    falx_fill(queue, to, &value, sizeof value, 1,
              FALX_SYNC(.after = &after, .after_count = after != NULL, .event = event), &err);
    assert_ok();
    return *event;
}

void count_call(void *counter, falx_error **error) {
    (void)error;
    atomic_fetch_add((atomic_int *)counter, 1);
}

void double_int(void *x, falx_error **error) {
    (void)error;
    *(int *)x *= 2;
}

void post_semaphore(void *semaphore, falx_error **error) {
    (void)error;
    sem_post(semaphore);
}
