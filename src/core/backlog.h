/* Memory for the tasks of a queue that has thousands waiting. From malloc, half of such a task's
 * cost would be page faults. Here tasks are cut in turn from huge pages, each of which goes back
 * when its last task does. */
#pragma once

#include <stddef.h>

/* All zeros is an empty one. For one thread at a time. */
typedef struct backlog {
    struct backlog_page *page;
    size_t used_bytes;
    size_t taken;
} backlog;

/* `bytes` is at most a few thousand. Null if there is no memory. */
void *backlog_take(backlog *b, size_t bytes);
/* From any thread. */
void backlog_give_back(void *memory);
/* Lets go of the page that is being cut. */
void backlog_close(backlog *b);
