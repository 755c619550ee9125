/* Commands. Most have one entry point for queues and one for command buffers, so an entry point
 * only says where its command goes, and the function that both share checks and describes it. */
#pragma once

#include "door.h"

typedef struct host_task {
    void (*function)(void *);
    void *user;
} host_task;

typedef struct command {
    /* A marker waits for its events alone, and a barrier without any for the whole queue. */
    enum {
        LAUNCH,
        COPY,
        FILL,
        PREFETCH,
        ADVISE,
        BARRIER,
        MARKER,
        TIMESTAMP,
        HOST_TASK,
        MAP,
        UNMAP,
        REPLAY
    } kind;
    bool may_assert;
    union {
        struct {
            ur_kernel_handle_t kernel;
            falx_launch_desc launch; /* without its kernel */
        };
        falx_strided_desc copy;
        falx_fill_desc fill; /* one row, with a pattern of any size */
        struct {
            const void *pointer;
            size_t bytes;
            falx_advice advice;
        };
        host_task task;
        struct {
            falx_access access;
            void **mapping; /* receives the address of a map, and has that of an unmap */
        };
        falx_plan *plan;
    };
} command;

/* Where a command goes, and its place in the order there. */
typedef struct route {
    ur_queue_handle_t queue;
    ur_command_t type;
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
#define ENQUEUE(type, queue, blocking) \
    (&(route){queue, UR_COMMAND_##type, blocking, event_count, events, event, NULL})

/* Likewise for command buffers. */
#define POINTS                                                                                    \
    uint32_t point_count, const ur_exp_command_buffer_sync_point_t *points, uint32_t event_count, \
        const ur_event_handle_t *events, ur_exp_command_buffer_sync_point_t *point,               \
        ur_event_handle_t *event, ur_exp_command_buffer_command_handle_t *handle
#define APPEND_WITH(buffer, alternative_count, alternatives)                              \
    (&(route){NULL, 0, false, event_count, events, event,                                 \
              &(placement){buffer, point_count, points, point, handle, alternative_count, \
                           alternatives}})
#define APPEND(buffer) APPEND_WITH(buffer, 0, NULL)

ur_result_t submit(const route *to, const command *c);

/* Gives the command to one of falx's queues, which for a graph's builder has `sync->node` set. */
ur_result_t issue(falx_queue *queue, ur_device_handle_t device, const command *c,
                  const falx_sync *sync);
ur_result_t issue_launch(falx_queue *queue, ur_device_handle_t device, const command *c,
                         const falx_sync *sync);

/* What `submit` does for a command buffer. */
ur_result_t record(const placement *where, const command *c);

/* ---- Launches -------------------------------------------------------------------------------- */

typedef struct range {
    uint32_t dimensions;
    const size_t *offset, *global, *local;
} range;

#define RANGE uint32_t dimensions, const size_t *offset, const size_t *global, const size_t *local
#define GIVEN_RANGE ((range){dimensions, offset, global, local})

/* `args` has one for each parameter, or is null for those that the kernel holds. */
ur_result_t launch(const route *to, ur_kernel_handle_t kernel, const range *r,
                   const falx_arg *args);

/* From 2026 on. These arguments take the place of those that the kernel holds. */
struct ur_exp_kernel_arg_properties_t;
ur_result_t launch_with(const route *to, ur_kernel_handle_t kernel, const range *r,
                        uint32_t arg_count, const struct ur_exp_kernel_arg_properties_t *given);
