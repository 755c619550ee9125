/* Holding a queue up, to see what waits and what does not. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "support/threads.h"

/* A host task that blocks until the test opens it, or ends. */
typedef struct gate {
    sem_t reached;
    sem_t opened;
    falx_event *event;
    bool fails; /* set before opening */
} gate;

gate *gate_submit(falx_queue *queue);
/* Returns when the host task is running. */
void gate_reach(gate *g);
void gate_open(gate *g);

/* A slot for an event that is released when the test ends. */
falx_event **test_event(void);

/* Fails unless the event stays unfinished for a while. */
#define assert_held(event)                                                         \
    do {                                                                           \
        test_pause();                                                              \
        assert_int_equal(falx_event_get_state(event, &err), FALX_EVENT_SUBMITTED); \
    } while (0)

#define assert_finishes(event)                                                    \
    do {                                                                          \
        falx_event_wait(event, &err);                                             \
        assert_ok();                                                              \
        assert_int_equal(falx_event_get_state(event, &err), FALX_EVENT_COMPLETE); \
    } while (0)

#define assert_drains(queue)          \
    do {                              \
        falx_queue_wait(queue, &err); \
        assert_ok();                  \
    } while (0)

/* Submits a host task, or a fill of one int, and returns its event. */
falx_event *test_call(falx_queue *queue, void (*run)(void *, falx_error **), void *user,
                      falx_event *after);
falx_event *test_store(falx_queue *queue, int *to, int value, falx_event *after);

/* Host tasks that add one to an atomic_int, double an int, and post a semaphore. */
void count_call(void *counter, falx_error **error);
void double_int(void *x, falx_error **error);
void post_semaphore(void *semaphore, falx_error **error);
