/* The edges that buffer accesses give within a graph. For each buffer there are the writes that no
 * later one covers, and the reads since. */
#include <search.h>
#include <stdlib.h>

#include "core/graph/graph.h"

typedef struct claim {
    size_t from;
    size_t to;
    uint32_t node;
} claim;

typedef ARRAY_OF(claim) claim_list;

typedef struct history {
    body *body; /* held, and first, as the key */
    claim_list writes;
    claim_list reads;
    bool in_recording;
} history;

static int by_body(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)*(body *const *)left;
    uintptr_t b = (uintptr_t)*(body *const *)right;
    return (a > b) - (a < b);
}

static history *history_of(falx_graph *graph, body *b, falx_error **err) {
    history **found = tfind(&b, &graph->buffers, by_body);
    if (found) return *found;
    history *h = calloc(1, sizeof *h);
    if (h) h->body = b;
    if (!h || !tsearch(h, &graph->buffers, by_body)) return free(h), fail_memory(err), NULL;
    body_hold(b);
    return h;
}

static bool follow_claims(const claim_list *list, const use *u, index_list *before,
                          falx_error **err) {
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i].from < u->order_to && u->order_from < list->at[i].to &&
            !array_append(before, err, list->at[i].node))
            return false;
    return true;
}

bool conflicts_find(falx_graph *graph, const use_list *uses, index_list *before, falx_error **err) {
    for (size_t i = 0; i < uses->count; i++) {
        const use *u = &uses->at[i];
        history *h = history_of(graph, u->body, err);
        bool writes = u->mode & FALX_WRITE;
        claim_list *own = !h ? NULL : writes ? &h->writes : &h->reads;
        if (!h || !array_reserve(own, uses->count, err) ||
            !follow_claims(&h->writes, u, before, err) ||
            (writes && !follow_claims(&h->reads, u, before, err)))
            return false;
    }
    return true;
}

static void drop_covered(claim_list *list, const use *u) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i].from < u->order_from || list->at[i].to > u->order_to)
            list->at[kept++] = list->at[i];
    list->count = kept;
}

void conflicts_note(falx_graph *graph, const use_list *uses, uint32_t node, bool recorded) {
    for (size_t i = 0; i < uses->count; i++) {
        const use *u = &uses->at[i];
        history *h = *(history **)tfind(&u->body, &graph->buffers, by_body);
        claim_list *own = u->mode & FALX_WRITE ? &h->writes : &h->reads;
        if (u->mode & FALX_WRITE) {
            drop_covered(&h->writes, u);
            drop_covered(&h->reads, u);
        }
        array_push(own, (claim){u->order_from, u->order_to, node});
        if (recorded && !h->in_recording) body_note_recording(h->body, 1);
        h->in_recording |= recorded;
    }
}

static void end_recording(const void *entry, VISIT visit, int depth) {
    (void)visit, (void)depth;
    history *h = *(history *const *)entry;
    if (h->in_recording) body_note_recording(h->body, -1);
    h->in_recording = false;
}

void conflicts_end_recording(falx_graph *graph) { twalk(graph->buffers, end_recording); }

static void free_history(void *entry) {
    history *h = entry;
    body_drop(h->body);
    free(h->writes.at);
    free(h->reads.at);
    free(h);
}

void conflicts_free(falx_graph *graph) { tdestroy(graph->buffers, free_history); }
