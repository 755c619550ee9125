/* A buffer is memory at each place that has used it, and two maps over its bytes.
 *
 * `contents` says which copies are current, and its writers are the moves on their way there.
 * `hazards` has the last writer and the readers since, cut only where sub-buffers are. Both
 * describe the buffer as it will be when all that was submitted has run, so a submission only reads
 * and updates them, under the lock, and waits for nothing.
 */
#pragma once

#include "core/buffer/spans.h"
#include "core/buffer/use.h"
#include "core/reclaim.h"

/* The copies that are in host memory. Each device's own copy takes a further bit. */
enum {
    COPY_HOME = 1 << 0,
    COPY_ORIGINAL = 1 << 1,
    COPY_FINAL = 1 << 2,
    FIRST_DEVICE_COPY = 1 << 3
};

typedef enum ownership { BORROWED, FROM_HEAP, FROM_MALLOC, FROM_DRIVER, IMPORTED } ownership;

/* Where a place finds the buffer. Views that work in place share COPY_HOME. */
typedef struct view {
    struct view *next;
    place *place; /* with a lease on its context; null for the host's views */
    char *base;
    uint64_t copy;
    falx_storage storage;
    ownership ownership;
    falx_queue *mover;
} view;

struct falx_buffer {
    object header;
    body *body;
    size_t offset;
    size_t bytes;
};

struct body {
    falx_buffer whole;
    atomic_size_t holds; /* of this record: one until the storage goes, and one for each graph */
    atomic_int recordings;
    falx_buffer_flags flags;
    bool attached;

    lock guard;
    bool released;
    bool written;
    bool release_waits;
    view home;     /* what the host sees: attached memory, or falx's once that is needed */
    view original; /* attached memory that is read-only */
    view *final;   /* these two, if not null, must be current in the end */
    view *kept;
    view destination;
    _Atomic(view *) views;
    uint64_t next_copy;
    span_map contents;
    span_map hazards;
    void *windows; /* host.c's: a tree for tsearch */
    _Atomic uint64_t bytes_moved;
    watched disposal;
};

/* ---- buffer.c -------------------------------------------------------------------------------- */

body *body_new(size_t bytes, uint64_t current, falx_error **err);

/* ---- host.c ---------------------------------------------------------------------------------- */

/* Forgets the mappings that were never ended. */
void windows_free(body *b);

/* ---- storage.c: all but the first two need the lock ------------------------------------------ */

bool works_in_host_memory(const body *b, const place *p);
view *view_find(body *b, const place *p);
view *view_open(body *b, place *p, falx_error **err);
/* A view that the caller gives memory and a copy, and then adds. */
view *view_new(body *b, place *p, falx_error **err);
void view_add(body *b, view *v);
bool home_open(body *b, falx_error **err);
/* Frees all storage. Needs no lock, as nothing uses the buffer any more. */
void views_close(body *b);

/* ---- track.c: these need the lock ------------------------------------------------------------ */

/* Starts the moves that make a range of a view current. They are left on the agenda. */
bool contents_fetch(body *b, view *to, size_t from, size_t end, agenda *ready, falx_error **err);

/* What a command must follow. The first `needed` must also succeed. */
typedef struct precedents {
    event_list list;
    size_t needed;
} precedents;

/* Adds the event, which may be null, unless it is over or the order of `queue` covers it. */
bool precedent_add(event_list *list, falx_event *event, const falx_queue *queue, falx_error **err);

/* Does all that can fail for sorted uses: starts their moves, and adds what they must follow.
 * Events of `queue` that its order covers are left out. */
bool uses_plan(const use *uses, size_t count, const falx_queue *queue, precedents *p, agenda *ready,
               falx_error **err);
/* The last part of that alone. */
bool uses_follow(const use *uses, size_t count, const falx_queue *queue, precedents *p,
                 falx_error **err);
/* `event` is null for a command that is over. */
void uses_commit(const use *uses, size_t count, falx_event *event);
