/* What every command goes through on its way from a public call to a queue or a graph, and the two
 * commands that need nothing more. */
#include <stdlib.h>

#include "backends/command_name.h"
#include "base/trace.h"
#include "core/graph/entry.h"
#include "core/optimise/variant.h"

enum { MAX_AFTER = 1 << 24 };

static bool read_sync(submission *s, const falx_sync *sync, falx_error **err) {
    if (!(sync = desc_read(sync, &s->sync_storage, sizeof s->sync_storage, err)) ||
        !list_check(sync->after, sync->after_count, "events", err))
        return false;
    if (sync->after_count > MAX_AFTER)
        return fail(err, FALX_INVALID, "%zu events to wait for; the limit is %d", sync->after_count,
                    MAX_AFTER);
    for (size_t i = 0; i < sync->after_count; i++) {
        if (!object_check(sync->after[i], OBJECT_EVENT, err))
            return fail_while(err, "dependency %zu", i);
        if (sync->after[i]->queue != s->queue)
            atomic_store_explicit(&sync->after[i]->shared, true, memory_order_relaxed);
        s->follows_recording |= sync->after[i]->node || sync->after[i]->capture;
    }
    if ((sync->node || sync->after_node_count || sync->alternative_to || sync->after_leaves) &&
        !s->queue->recording && !s->follows_recording)
        return fail(err, FALX_INVALID, "nodes are named, but the queue belongs to no graph");
    s->sync = sync;
    s->after = sync->after;
    s->after_count = sync->after_count;
    s->event = sync->event;
    return true;
}

bool submission_begin(submission *s, falx_queue *queue, falx_node_type type, const falx_sync *sync,
                      falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    memset(&s->queue, 0, offsetof(submission, sync_storage) - offsetof(submission, queue));
    s->queue = queue;
    s->type = type;
    s->command.kind = COMMAND_EMPTY;
    s->command.payload_bytes = 0;
    return !sync || read_sync(s, sync, err);
}

bool submission_use(submission *s, const falx_access *access, bool by_host, void **pointer,
                    falx_error **err) {
    if (!s->uses) {
        s->uses = s->few_uses;
        s->use_room = COUNT_OF(s->few_uses);
    } else if (s->use_count == s->use_room) {
        bool first_growth = s->uses == s->few_uses;
        use *uses = reallocarray(first_growth ? NULL : s->uses, 2 * s->use_room, sizeof *uses);
        if (!uses) return fail_memory(err);
        s->uses = first_growth ? memcpy(uses, s->few_uses, sizeof s->few_uses) : uses;
        s->use_room *= 2;
    }
    return use_resolve(&s->uses[s->use_count++], access, s->queue->place, by_host, pointer, err);
}

static inline bool route(submission *s, falx_error **err) {
    if (s->queue->recording || s->follows_recording) {
        bool taken = false;
        bool ok = graph_submit(s, &taken, err);
        if (taken) return ok;
    }
    if (s->graph_only || s->binds_inputs)
        return fail(err, FALX_INVALID, "%s needs a graph's builder",
                    s->graph_only ? "this node" : "an input");
    if (s->plan) return plan_submit(s, err);
    variant_consider(s);
    return s->use_count ? uses_submit(s, err) : queue_run(s->queue, s, err);
}

const char *submission_name(const submission *s) {
    if (s->type == FALX_NODE_BARRIER) return "barrier";
    return s->type == FALX_NODE_SUBGRAPH ? "graph" : command_name(&s->command);
}

__attribute__((cold, noinline)) static bool route_traced(submission *s, falx_error **err) {
    TRACE_SPAN("submit", submission_name(s));
    return route(s, err);
}

bool submission_end(submission *s, bool prepared, falx_error **err) {
    bool ok = prepared && (s->queue->log ? route_traced(s, err) : route(s, err));
    if (s->use_room > COUNT_OF(s->few_uses)) free(s->uses);
    return ok;
}

bool falx_barrier(falx_queue *queue, const falx_sync *sync, falx_error **err) {
    submission s;
    return submission_begin(&s, queue, FALX_NODE_BARRIER, sync, err) &&
           (submission_end(&s, true, err) || fail_while(err, "barrier"));
}

static bool prepare_host_task(submission *s, const falx_host_task_desc *desc, falx_error **err) {
    if (!desc->run) return fail(err, FALX_INVALID, "its function is null");
    if (!list_check(desc->accesses, desc->access_count, "accesses", err) ||
        !list_check(desc->pointers, desc->access_count, "pointers", err))
        return false;
    for (size_t i = 0; i < desc->access_count; i++)
        if (!submission_use(s, &desc->accesses[i], true, &desc->pointers[i], err))
            return fail_while(err, "access %zu", i);
    s->command = (command){COMMAND_HOST_TASK, .host = {desc->run, desc->user}};
    s->keeps = (keepsake){desc->user, desc->dispose};
    s->plain = desc->plain;
    return true;
}

bool falx_host_task(falx_queue *queue, const falx_host_task_desc *desc, const falx_sync *sync,
                    falx_error **err) {
    submission s;
    falx_host_task_desc storage;
    if (!submission_begin(&s, queue, FALX_NODE_HOST_TASK, sync, err)) return false;
    desc = desc_read(desc, &storage, sizeof storage, err);
    return submission_end(&s, desc && prepare_host_task(&s, desc, err), err) ||
           fail_while(err, "host task");
}
