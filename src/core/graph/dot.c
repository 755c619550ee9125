/* Graphs as Graphviz text. */
#include "core/graph/dot.h"

#include <inttypes.h>

#include "base/blob.h"
#include "base/escape.h"
#include "core/graph/graph.h"

static const char *const type_names[] = {
    [FALX_NODE_EMPTY] = "empty",         [FALX_NODE_KERNEL] = "kernel",
    [FALX_NODE_COPY] = "copy",           [FALX_NODE_SET] = "set",
    [FALX_NODE_FILL] = "fill",           [FALX_NODE_PREFETCH] = "prefetch",
    [FALX_NODE_ADVICE] = "advice",       [FALX_NODE_BARRIER] = "barrier",
    [FALX_NODE_HOST_TASK] = "host task", [FALX_NODE_SUBGRAPH] = "sub-graph",
    [FALX_NODE_ALLOC] = "allocate",      [FALX_NODE_FREE] = "free",
};

void dot_write_text(FILE *out, const char *text) {
    for (char escaped[MAX_ESCAPE_BYTES + 1]; *text; fputs(escaped, out))
        escape_next(escaped, &text, ESCAPE_DOT);
}

static void write_argument(FILE *out, const falx_parameter *p, const char *payload) {
    falx_arg arg = {0};
    memcpy(&arg.value, payload + p->offset, MIN(p->bytes, sizeof arg.value));
    fputs("\\n", out);
    dot_write_text(out, *p->name ? p->name : "argument");
    if (p->type == FALX_TYPE_F32) fprintf(out, " = %.9g", (double)arg.value.f32);
    else if (p->type == FALX_TYPE_F64) fprintf(out, " = %.17g", arg.value.f64);
    else if (p->type >= FALX_TYPE_I8 && p->type <= FALX_TYPE_I64)
        fprintf(out, " = %" PRIu64, arg.value.bits);
    else if (p->type == FALX_TYPE_LOCAL) fputs(": local memory", out);
    else if (p->bytes > sizeof arg.value) fprintf(out, ": %u bytes", p->bytes);
    else fprintf(out, " = %#" PRIx64, arg.value.bits);
}

static void write_details(FILE *out, const falx_node *node, const action *a) {
    const command *c = &a->command;
    if (a->kernel) {
        const uint64_t *size = c->launch.grid.global_size;
        const kernel_facts *facts = &c->launch.function->facts;
        fprintf(out, "\\nrange %" PRIu64 " x %" PRIu64 " x %" PRIu64, size[0], size[1], size[2]);
        for (uint32_t i = 0; i < facts->parameter_count; i++)
            write_argument(out, &facts->parameters[i], c->payload);
    } else if (c->kind == COMMAND_COPY) {
        fprintf(out, "\\n%zu bytes\\nfrom %p\\nto %p",
                c->copy.extent[0] * c->copy.extent[1] * c->copy.extent[2],
                (const void *)c->copy.from, (void *)c->copy.to);
    } else if (c->kind == COMMAND_FILL || c->kind == COMMAND_PREFETCH ||
               c->kind == COMMAND_ADVISE) {
        fprintf(out, "\\n%zu bytes\\nat %p", c->range.bytes * c->range.rows * c->range.slices,
                (void *)c->range.start);
    } else if (node->lot) {
        fprintf(out, "\\nat %p", (void *)node->lot->start);
    }
}

void dot_begin_node(FILE *out, uint32_t number, falx_node_type type, const action *a) {
    fprintf(out, "n%u [label=\"%u: %s", number, number, type_names[type]);
    if (!a->kernel) return;
    fputc(' ', out);
    dot_write_text(out, a->kernel->info.name);
}

static bool write_node(FILE *out, const falx_node *node, bool verbose, falx_error **err) {
    action *a = action_settle(node->action, err);
    if (!a) return false;
    fputs("  ", out);
    dot_begin_node(out, node->index, node->type, a);
    if (verbose) write_details(out, node, a);
    fputs("\"];\n", out);
    action_drop(a);

    const index_list *before = &node->graph->dag.vertices.at[node->index].before;
    for (size_t i = 0; i < before->count; i++)
        fprintf(out, "  n%u -> n%u;\n", before->at[i], node->index);
    return true;
}

bool dot_check_path(const char *path, falx_error **err) {
    const char *suffix = path ? strrchr(path, '.') : NULL;
    return (suffix && strcmp(suffix, ".dot") == 0) ||
           fail(err, FALX_INVALID, "the name \"%s\" does not end in .dot", path ? path : "");
}

/* A file is touched only once there is a whole drawing for it. */
bool dot_write(const char *path, bool (*draw)(FILE *out, const void *thing, falx_error **err),
               const void *thing, falx_error **err) {
    blob text = {0};
    FILE *out = open_memstream(&text.data, &text.bytes);
    if (!out) return fail_memory(err);
    fputs("digraph falx {\n  node [shape=box];\n", out);
    bool ok = draw(out, thing, err);
    fputs("}\n", out);
    bool whole = !ferror(out);
    if (fclose(out) || !whole || !text.data) ok = fail_memory(err);
    if (ok && !blob_write_path(&text, path))
        ok = fail_errno(err, FALX_INVALID, "cannot write %s", path);
    blob_free(&text);
    return ok;
}

typedef struct drawing {
    const falx_graph *graph;
    bool verbose;
} drawing;

static bool write_nodes(FILE *out, const void *thing, falx_error **err) {
    const drawing *d = thing;
    for (size_t i = 0; i < d->graph->nodes.count; i++)
        if (!write_node(out, d->graph->nodes.at[i], d->verbose, err)) return false;
    return true;
}

bool falx_graph_write_dot(falx_graph *graph, const char *path, bool verbose, falx_error **err) {
    if (!dot_check_path(path, err) || !graph_enter(graph, NULL, err)) return false;
    native_capture *capture = graph->captured ? graph->captured->native : NULL;
    return graph_leave(capture
                           ? graph->place->backend->graphs->capture_dot(capture, path, verbose, err)
                           : dot_write(path, write_nodes, &(drawing){graph, verbose}, err));
}
