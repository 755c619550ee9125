/* Numbered vertices and the edges among them. Nothing here recurses. */
#pragma once

#include "base/array.h"

enum { MAX_VERTICES = 1 << 24 };

typedef ARRAY_OF(uint32_t) index_list;

typedef struct vertex {
    index_list before; /* in the order in which the edges were added */
    index_list after;
    uint64_t visit;
} vertex;

typedef struct dag {
    ARRAY_OF(vertex) vertices;
    index_list leaves; /* all of them, and some that were */
    uint64_t visits;
    bool has_back_edge; /* from a later vertex to an earlier one, without which there is no cycle */
} dag;

void dag_free(dag *d);

/* Removes repeated vertices from a list. */
void dag_make_distinct(dag *d, index_list *list);

/* Adds a vertex that follows these distinct ones, and takes the list over if it succeeds. */
bool dag_add_vertex(dag *d, index_list *before, falx_error **err);

/* Does nothing if the edge is there. */
bool dag_add_edge(dag *d, uint32_t from, uint32_t to, bool check_cycle, falx_error **err);

const index_list *dag_leaves(dag *d);

/* Appends the nearest ancestors of the distinct vertices in the list, until it has about `most`. */
bool dag_add_ancestors(dag *d, index_list *list, size_t most, falx_error **err);

/* Every vertex, after all that it follows. Fails on a cycle. The caller frees the result. */
uint32_t *dag_sort(const dag *d, falx_error **err);
