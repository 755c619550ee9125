#include "compiler/sketch.h"

static void layout_kernel(wire *w, void *item) {
    sketch_kernel *kernel = item;
    wire_string(w, &kernel->name);
    WIRE_FIELD(w, kernel->part);
}

static void layout_region(wire *w, void *item) { WIRE_FIELD(w, *(sketch_region *)item); }
static void layout_value(wire *w, void *item) { WIRE_FIELD(w, *(slot_value *)item); }
static void layout_source(wire *w, void *item) { WIRE_FIELD(w, *(argument_source *)item); }
static void layout_verdict(wire *w, void *item) { WIRE_FIELD(w, *(node_verdict *)item); }

static void layout_node(wire *w, void *item) {
    sketch_node *node = item;
    WIRE_FIELD(w, node->shape);
    WIRE_FIELD(w, node->starts_run);
    WIRE_ARRAY(w, node->values, node->value_count, layout_value);
}

void layout_sketch(wire *w, void *item) {
    sketch *s = item;
    WIRE_ARRAY(w, s->kernels, s->kernel_count, layout_kernel);
    WIRE_ARRAY(w, s->regions, s->region_count, layout_region);
    WIRE_ARRAY(w, s->nodes, s->node_count, layout_node);
}

static void layout_pass(wire *w, void *item) {
    pass *p = item;
    WIRE_FIELD(w, p->shape);
    WIRE_ARRAY(w, p->sources, p->source_count, layout_source);
}

void layout_rewrite(wire *w, void *item) {
    rewrite *r = item;
    WIRE_ARRAY(w, r->passes, r->pass_count, layout_pass);
    WIRE_ARRAY(w, r->verdicts, r->verdict_count, layout_verdict);
}
