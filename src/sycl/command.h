/* Commands. Most have one entry point for queues and one for command buffers, so an entry point
 * only says where its command goes, and the function that both share checks and describes it. */
#pragma once

#include "door.h"

typedef struct command {
    enum { LAUNCH, COPY, FILL, PREFETCH, ADVISE, BARRIER, REPLAY } kind;
    union {
        struct {
            ur_kernel_handle_t kernel;
            falx_launch_desc launch; /* only its range */
        };
        falx_strided_desc copy;
        falx_fill_desc fill; /* one row, with a pattern of any size */
        struct {
            const void *pointer;
            size_t bytes;
            falx_advice advice;
        };
        falx_plan *plan;
    };
} command;

/* Where a command goes, and its place in the order there. */
typedef struct route {
    ur_queue_handle_t queue;
    bool blocking;
    uint32_t event_count;
    const ur_event_handle_t *events;
    ur_event_handle_t *event;
    struct placement *placement; /* in place of the queue */
} route;

typedef struct placement {
    ur_exp_command_buffer_handle_t buffer;
    uint32_t point_count;
    const ur_exp_command_buffer_sync_point_t *points;
    ur_exp_command_buffer_sync_point_t *point;
    ur_exp_command_buffer_command_handle_t *handle;
    uint32_t alternative_count;
    const ur_kernel_handle_t *alternatives;
} placement;

/* The last parameters of an entry point for queues, and the route that they give. */
#define EVENTS uint32_t event_count, const ur_event_handle_t *events, ur_event_handle_t *event
#define ENQUEUE(queue, blocking) (&(route){queue, blocking, event_count, events, event, NULL})

/* Likewise for command buffers. */
#define POINTS                                                                                    \
    uint32_t point_count, const ur_exp_command_buffer_sync_point_t *points, uint32_t event_count, \
        const ur_event_handle_t *events, ur_exp_command_buffer_sync_point_t *point,               \
        ur_event_handle_t *event, ur_exp_command_buffer_command_handle_t *handle
#define APPEND_WITH(buffer, alternative_count, alternatives)                              \
    (&(route){NULL, false, event_count, events, event,                                    \
              &(placement){buffer, point_count, points, point, handle, alternative_count, \
                           alternatives}})
#define APPEND(buffer) APPEND_WITH(buffer, 0, NULL)

ur_result_t submit(const route *to, const command *c);

/* Gives the command to one of falx's queues, which for a graph's builder has `sync->node` set. */
ur_result_t issue(falx_queue *queue, ur_device_handle_t device, const command *c,
                  const falx_sync *sync);

/* What `submit` does for a command buffer. */
ur_result_t record(const placement *where, const command *c);
