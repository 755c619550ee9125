/* What the rest of the core needs of graphs. */
#pragma once

#include "core/task.h"

/* Takes a command for a queue that records, or one that follows a recorded event. Sets *taken
 * unless the recording has ended meanwhile. */
bool graph_submit(const submission *s, bool *taken, falx_error **err);

/* Starts the run of a COMMAND_PLAN. True if it is over already. Otherwise it ends with the task's
 * work.finish. `on` is the crew of this thread, if it may block. */
bool plan_start(task *t, const crew *on, falx_error **err);

/* Submits a run of `s->plan` to a queue that does not record. */
bool plan_submit(submission *s, falx_error **err);

/* Around issuing the task of a COMMAND_GRAPH, which may get the command of a faster form. */
void plan_begin_issue(task *t, native_stream *stream);
void plan_end_issue(const task *t, native_stream *stream);
