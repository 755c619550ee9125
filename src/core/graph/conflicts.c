/* The edges that buffer accesses give within a graph. For each buffer there are the writes that no
 * later one covers, and the reads since.
 *
 * So that an access need not look at those of every other sub-buffer, claims lie in cells. A cell
 * of level k has the claims of up to 2^k bytes that start in one stretch of that length. */
#include <search.h>
#include <stdlib.h>

#include "core/graph/graph.h"

typedef struct claim {
    size_t from;
    size_t to;
    uint32_t node;
} claim;

typedef struct cell {
    unsigned level;
    size_t first, last; /* the stretch's number, twice; to search for several, their range */
    ARRAY_OF(claim) claims;
} cell;

typedef struct claim_set {
    void *cells;     /* a tree for tsearch */
    uint64_t levels; /* a bit for each that has had one */
} claim_set;

typedef struct history {
    body *body; /* held, and first, as the key */
    claim_set writes;
    claim_set reads;
    bool in_recording;
} history;

/* ---- Cells ----------------------------------------------------------------------------------- */

static int by_place(const void *left, const void *right) {
    const cell *a = left, *b = right;
    if (a->level != b->level) return a->level < b->level ? -1 : 1;
    return (a->first > b->last) - (b->first > a->last);
}

static cell key_of(const use *u) {
    unsigned level = 63 - (unsigned)__builtin_clzll(2 * (u->order_to - u->order_from) - 1);
    return (cell){level, u->order_from >> level, u->order_from >> level};
}

static cell *cell_find(const claim_set *set, cell key) {
    cell *const *found = (cell *const *)tfind(&key, &set->cells, by_place);
    return found ? *found : NULL;
}

static cell *cell_open(claim_set *set, cell key, falx_error **err) {
    cell *c = cell_find(set, key);
    if (c) return c;
    if ((c = malloc(sizeof *c))) *c = key;
    if (!c || !tsearch(c, &set->cells, by_place)) return free(c), fail_memory(err), NULL;
    set->levels |= (uint64_t)1 << key.level;
    return c;
}

static void cell_free(void *c) {
    free(((cell *)c)->claims.at);
    free(c);
}

/* A look at the cells that may have claims on a use's bytes. It stops if `act` fails. */
typedef struct sweep {
    bool (*act)(const struct sweep *s, cell *c);
    claim_set *set;
    const use *use;
    uint32_t node;
    index_list *before;
    falx_error **err;
} sweep;

/* Recurses no deeper than the tree is. */
static bool sweep_range(const sweep *s, cell range) {
    cell *c = cell_find(s->set, range);
    if (!c) return true;
    size_t at = c->first;
    return (at == range.first || sweep_range(s, (cell){range.level, range.first, at - 1})) &&
           s->act(s, c) &&
           (at == range.last || sweep_range(s, (cell){range.level, at + 1, range.last}));
}

static bool sweep_set(sweep s, claim_set *set) {
    s.set = set;
    for (uint64_t levels = set->levels; levels; levels &= levels - 1) {
        unsigned level = (unsigned)__builtin_ctzll(levels);
        size_t first = s.use->order_from >> level, last = (s.use->order_to - 1) >> level;
        if (!sweep_range(&s, (cell){level, first - (first > 0), last})) return false;
    }
    return true;
}

/* ---- Histories ------------------------------------------------------------------------------- */

static int by_body(const void *left, const void *right) {
    return compare_pointers(*(body *const *)left, *(body *const *)right);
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

static claim_set *set_for(history *h, const use *u) {
    return u->mode & FALX_WRITE ? &h->writes : &h->reads;
}

static bool follow_claims(const sweep *s, cell *c) {
    for (size_t i = 0; i < c->claims.count; i++) {
        claim k = c->claims.at[i];
        if (k.from < s->use->order_to && s->use->order_from < k.to &&
            !array_append(s->before, s->err, k.node))
            return false;
    }
    return true;
}

bool conflicts_find(falx_graph *graph, const use_list *uses, index_list *before, falx_error **err) {
    for (size_t i = 0; i < uses->count; i++) {
        const use *u = &uses->at[i];
        history *h = history_of(graph, u->body, err);
        cell *own = h ? cell_open(set_for(h, u), key_of(u), err) : NULL;
        sweep s = {follow_claims, .use = u, .before = before, .err = err};
        if (!own || !array_reserve(&own->claims, uses->count, err) || !sweep_set(s, &h->writes) ||
            ((u->mode & FALX_WRITE) && !sweep_set(s, &h->reads)))
            return false;
    }
    return true;
}

static bool drop_covered(const sweep *s, cell *c) {
    size_t kept = 0;
    for (size_t i = 0; i < c->claims.count; i++) {
        claim k = c->claims.at[i];
        if (k.node == s->node || k.from < s->use->order_from || k.to > s->use->order_to)
            c->claims.at[kept++] = k;
    }
    if ((c->claims.count = kept)) return true;
    tdelete(c, &s->set->cells, by_place);
    cell_free(c);
    return true;
}

static history *history_at(const falx_graph *graph, const use *u) {
    return *(history **)tfind(&u->body, &graph->buffers, by_body);
}

/* All the node's claims go in first, while the cells that were made for them are sure to exist. */
void conflicts_note(falx_graph *graph, const use_list *uses, uint32_t node, bool recorded) {
    for (size_t i = 0; i < uses->count; i++) {
        const use *u = &uses->at[i];
        history *h = history_at(graph, u);
        cell *own = cell_find(set_for(h, u), key_of(u));
        if (own) array_push(&own->claims, (claim){u->order_from, u->order_to, node});
        if (recorded && !h->in_recording) body_note_recording(h->body, 1);
        h->in_recording |= recorded;
    }
    for (size_t i = 0; i < uses->count; i++) {
        const use *u = &uses->at[i];
        if (!(u->mode & FALX_WRITE)) continue;
        history *h = history_at(graph, u);
        sweep_set((sweep){drop_covered, .use = u, .node = node}, &h->writes);
        sweep_set((sweep){drop_covered, .use = u, .node = node}, &h->reads);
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
    tdestroy(h->writes.cells, cell_free);
    tdestroy(h->reads.cells, cell_free);
    free(h);
}

void conflicts_free(falx_graph *graph) { tdestroy(graph->buffers, free_history); }
