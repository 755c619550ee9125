/* How commands use buffers. */
#pragma once

#include "core/event.h"

typedef struct body body;
typedef struct submission submission;

/* A checked access. Offsets are from the start of the whole buffer. */
typedef struct use {
    body *body;
    struct view *view;
    falx_access_mode mode;
    size_t from; /* the bytes that must be current */
    size_t to;
    size_t order_from; /* the bytes that it conflicts over, never empty */
    size_t order_to;
} use;

/* Checks an access by the device of `p`, or by the host on its behalf, and gives the buffer storage
 * there. `pointer` receives the start of the range. `p` may be null for the host. */
bool use_resolve(use *u, const falx_access *access, place *p, bool by_host, void **pointer,
                 falx_error **err);

/* Submits behind what the uses conflict with, and behind the copies that they need. Sorts them. */
bool uses_submit(const submission *s, falx_error **err);

/* Likewise for these sorted uses, but leaves the rest to the agenda. The command also follows the
 * event in `last`, if that is given, and leaves its own there. */
bool uses_enlist(const submission *s, const use *uses, size_t count, falx_event **last,
                 agenda *ready, falx_error **err);

/* Waits for every command that has been submitted with the buffer. */
bool body_finish(body *b, falx_error **err);

/* For graphs, which keep a buffer's record but not its storage. */
body *body_hold(body *b);
void body_drop(body *b);
/* Counts the recordings that use the buffer. */
void body_note_recording(body *b, int change);
/* Makes a use by the host one by the device of `p`. Gives the two addresses of its range, which are
 * equal if nothing need move between them. */
bool use_on_device(use *u, place *p, char **host, char **device, falx_error **err);
