/* Puts commands in the trace. A queue has a log only if there is a trace, and a command has an
 * entry only if its queue has a log: callers test for those, and call nothing here otherwise. */
#pragma once

#include "base/trace.h"
#include "core/buffer/use.h"

#define TRACER __attribute__((cold))

/* Gives the queue a log if there is a trace. Fails if one was asked for and cannot be written. */
bool tracer_open(falx_queue *queue, falx_error **err);
/* Writes what is left. The queue has drained, and still has its streams. */
TRACER void tracer_close(falx_queue *queue);
/* The queue has drained. Reads its times now, if its driver may not answer later. */
TRACER void tracer_settle(falx_queue *queue);

/* A command is being submitted behind these events. Null if there is no memory. `event`, which may
 * be null, gets a reference of its own. */
TRACER log_entry *tracer_submit(falx_queue *queue, const submission *s, falx_event *const *after,
                                size_t after_count, falx_event *event);
TRACER void tracer_begin(log_entry *e);
/* Called just before and just after the command goes on a stream, which then times it. */
TRACER void tracer_mark(log_entry *e, native_stream *stream);
/* The command passes. Takes over the reference that tracer_submit returned. */
TRACER void tracer_end(log_entry *e, const falx_error *error);
TRACER void tracer_drop(log_entry *e);
