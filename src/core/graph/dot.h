/* Writing Graphviz text. */
#pragma once

#include <stdio.h>

#include "core/graph/action.h"

bool dot_check_path(const char *path, falx_error **err);
/* `draw` writes the nodes and edges of `thing`. */
bool dot_write(const char *path, bool (*draw)(FILE *out, const void *thing, falx_error **err),
               const void *thing, falx_error **err);
/* Leaves the node's label open. */
void dot_begin_node(FILE *out, uint32_t number, falx_node_type type, const action *a);
void dot_write_text(FILE *out, const char *text);
