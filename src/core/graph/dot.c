/* Graphs as Graphviz text. */
#include <inttypes.h>
#include <stdio.h>

#include "core/graph/graph.h"

static const char *const type_names[] = {
    [FALX_NODE_EMPTY] = "empty",         [FALX_NODE_KERNEL] = "kernel",
    [FALX_NODE_COPY] = "copy",           [FALX_NODE_SET] = "set",
    [FALX_NODE_FILL] = "fill",           [FALX_NODE_PREFETCH] = "prefetch",
    [FALX_NODE_ADVICE] = "advice",       [FALX_NODE_BARRIER] = "barrier",
    [FALX_NODE_HOST_TASK] = "host task", [FALX_NODE_SUBGRAPH] = "sub-graph",
    [FALX_NODE_ALLOC] = "allocate",      [FALX_NODE_FREE] = "free",
};

/* SPIR-V allows any name. Graphviz reads escapes and entities in a label. */
static void write_text(FILE *out, const char *text) {
    for (; *text; text++)
        if (*text == '"' || *text == '\\') fprintf(out, "\\%c", *text);
        else if (*text == '&') fputs("&amp;", out);
        else fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
}

static void write_argument(FILE *out, const falx_parameter *p, const char *payload) {
    falx_arg arg = {0};
    memcpy(&arg.value, payload + p->offset, MIN(p->bytes, sizeof arg.value));
    fputs("\\n", out);
    write_text(out, *p->name ? p->name : "argument");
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

static bool write_node(FILE *out, const falx_node *node, bool verbose, falx_error **err) {
    action *a = action_settle(node->action, err);
    if (!a) return false;
    fprintf(out, "  n%u [label=\"%u: %s", node->index, node->index, type_names[node->type]);
    if (a->kernel) {
        fputc(' ', out);
        write_text(out, a->kernel->info.name);
    }
    if (verbose) write_details(out, node, a);
    fputs("\"];\n", out);
    action_drop(a);

    const index_list *before = &node->graph->dag.vertices.at[node->index].before;
    for (size_t i = 0; i < before->count; i++)
        fprintf(out, "  n%u -> n%u;\n", before->at[i], node->index);
    return true;
}

static bool write_graph(const falx_graph *graph, const char *path, bool verbose, falx_error **err) {
    if (graph->captured && graph->captured->native)
        return graph->place->backend->graphs->capture_dot(graph->captured->native, path, verbose,
                                                          err);
    FILE *out = fopen(path, "we");
    if (!out) return fail_errno(err, FALX_INVALID, "cannot write %s", path);
    bool ok = true;
    fputs("digraph falx {\n  node [shape=box];\n", out);
    for (size_t i = 0; ok && i < graph->nodes.count; i++)
        ok = write_node(out, graph->nodes.at[i], verbose, err);
    fputs("}\n", out);
    bool written = !ferror(out);
    return (fclose(out) == 0 && written) ? ok
                                         : fail_errno(err, FALX_INVALID, "cannot write %s", path);
}

bool falx_graph_write_dot(falx_graph *graph, const char *path, bool verbose, falx_error **err) {
    const char *suffix = path ? strrchr(path, '.') : NULL;
    if (!suffix || strcmp(suffix, ".dot") != 0)
        return fail(err, FALX_INVALID, "the name \"%s\" does not end in .dot", path ? path : "");
    return graph_enter(graph, NULL, err) && graph_leave(write_graph(graph, path, verbose, err));
}
