/* What a node does. An action never changes, so graphs, plans and sub-graphs share them, and to
 * change a node is to give it another. */
#pragma once

#include "core/launch.h"
#include "core/task.h"

struct falx_input {
    input_head head;
    falx_graph *graph;
    use use; /* for a buffer; it holds the buffer's record */
    _Alignas(16) char value[];
};

typedef struct input_binding {
    const falx_input *input;
    uint32_t offset; /* in the packed arguments */
} input_binding;

/* A range of a buffer that a host task needs on the host, while the graph has it on the device. */
typedef struct staging {
    char *host;
    char *device;
    size_t bytes;
    bool written;
} staging;

typedef struct action {
    command command;
    atomic_size_t references;
    falx_node_type type;
    keepsake keeps;
    const falx_kernel *kernel;
    use *uses; /* those through inputs are not among them until the action is settled */
    size_t use_count;
    input_binding *bindings;
    size_t binding_count;
    staging *stagings;
    size_t staging_count;
} action;

static inline action *action_of(const command *c) { return (action *)c; }

/* What the submission keeps becomes the action's only with action_adopt. */
action *action_new(const submission *s, falx_error **err);
void action_adopt(action *a, const submission *s);

/* A kernel's action, copied for the caller to change. */
action *action_copy(const action *a, falx_error **err);

/* A reference to the action with the present values of its inputs. */
action *action_settle(action *a, falx_error **err);

action *action_hold(action *a);
void action_drop(action *a);

/* Does nothing, and is shared by all. */
extern action empty_action;
