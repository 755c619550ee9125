#include "compiler/protocol.h"

#include <fnmatch.h>
#include <stdlib.h>

static void layout_name(wire *w, void *item) { wire_string(w, (const char **)item); }

static void layout_constant(wire *w, void *item) {
    spec_constant *constant = item;
    WIRE_FIELD(w, constant->id);
    WIRE_FIELD(w, constant->bytes);
    WIRE_FIELD(w, constant->bits);
}

/* Part of the format of saved binaries, with layout_constant: see docs/binary-format.md. */
void layout_saved_unit(wire *w, void *item) {
    unit *u = item;
    WIRE_FIELD(w, u->format);
    wire_string(w, &u->name);
    wire_string(w, &u->options);
    WIRE_ARRAY(w, u->constants, u->constant_count, layout_constant);
    wire_blob(w, &u->code);
}

static void layout_header(wire *w, void *item) {
    given_header *h = item;
    wire_string(w, &h->name);
    wire_blob(w, &h->text);
}

void layout_unit(wire *w, void *item) {
    unit *u = item;
    layout_saved_unit(w, u);
    wire_string(w, &u->folder);
    WIRE_ARRAY(w, u->headers, u->header_count, layout_header);
    wire_blob(w, &u->bitcode);
}

static void layout_binding(wire *w, void *item) {
    binding *b = item;
    wire_string(w, &b->name);
    WIRE_FIELD(w, b->provider);
}

static void layout_part(wire *w, void *item) {
    part *p = item;
    WIRE_ARRAY(w, p->units, p->unit_count, layout_unit);
    WIRE_ARRAY(w, p->bindings, p->binding_count, layout_binding);
    WIRE_FIELD(w, p->shares_constants);
}

void layout_request(wire *w, void *item) {
    request *r = item;
    WIRE_FIELD(w, r->goal);
    WIRE_FIELD(w, r->flags);
    WIRE_ARRAY(w, r->parts, r->part_count, layout_part);
    WIRE_ARRAY(w, r->kernels, r->kernel_count, layout_name);
    layout_sketch(w, &r->graph);
}

static void layout_parameter(wire *w, void *item) {
    falx_parameter *parameter = item;
    wire_string(w, &parameter->name);
    WIRE_FIELD(w, parameter->type);
    WIRE_FIELD(w, parameter->bytes);
    WIRE_FIELD(w, parameter->offset);
}

static void layout_slot(wire *w, void *item) { WIRE_FIELD(w, *(argument_slot *)item); }

static void layout_kernel(wire *w, void *item) {
    kernel_facts *kernel = item;
    wire_string(w, &kernel->name);
    wire_string(w, &kernel->symbol);
    WIRE_ARRAY(w, kernel->parameters, kernel->parameter_count, layout_parameter);
    WIRE_FIELD(w, kernel->argument_bytes);
    WIRE_FIELD(w, kernel->flags);
    WIRE_FIELD(w, kernel->required_group_size);
    WIRE_FIELD(w, kernel->sub_group_size);
    WIRE_FIELD(w, kernel->cost);
    WIRE_FIELD(w, kernel->local_bytes);
    WIRE_FIELD(w, kernel->private_bytes);
    WIRE_FIELD(w, kernel->stack_bytes);
    WIRE_FIELD(w, kernel->state_bytes);
    WIRE_ARRAY(w, kernel->slots, kernel->slot_count, layout_slot);
    WIRE_FIELD(w, kernel->obstacle);
}

static void layout_variable(wire *w, void *item) {
    variable_facts *variable = item;
    wire_string(w, &variable->name);
    wire_string(w, &variable->storage);
    wire_string(w, &variable->slot);
    WIRE_FIELD(w, variable->part);
    WIRE_FIELD(w, variable->exported);
    WIRE_FIELD(w, variable->bytes);
}

void layout_product(wire *w, void *item) {
    product *made = item;
    wire_blob(w, &made->code);
    WIRE_ARRAY(w, made->kernels, made->kernel_count, layout_kernel);
    WIRE_ARRAY(w, made->variables, made->variable_count, layout_variable);
    WIRE_ARRAY(w, made->imports, made->import_count, layout_name);
    WIRE_ARRAY(w, made->exports, made->export_count, layout_name);
    WIRE_ARRAY(w, made->deferred, made->deferred_count, layout_name);
}

static void layout_dependency(wire *w, void *item) {
    dependency *d = item;
    wire_string(w, &d->path);
    WIRE_FIELD(w, d->content);
}

static void layout_unit_result(wire *w, void *item) {
    unit_result *result = item;
    wire_blob(w, &result->whole_source);
    wire_blob(w, &result->bitcode);
}

void layout_answer(wire *w, void *item) {
    answer *a = item;
    WIRE_FIELD(w, a->code);
    wire_string(w, &a->message);
    wire_string(w, &a->log);
    WIRE_FIELD(w, a->fleeting);
    WIRE_ARRAY(w, a->dependencies, a->dependency_count, layout_dependency);
    WIRE_ARRAY(w, a->units, a->unit_count, layout_unit_result);
    layout_product(w, &a->made);
    layout_rewrite(w, &a->graph);
}

digest dependency_content(const char *path) {
    blob content;
    if (!blob_read_path(&content, path, MAX_CODE_BYTES)) return (digest){0};
    digest result = digest_of(content.data, content.bytes);
    blob_free(&content);
    return result;
}

int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool target_parse(const char *name, target *goal) {
    if (strcmp(name, "spirv") == 0) *goal = (target){TARGET_SPIRV, 0};
    else if (fnmatch("sm_[5-9][0-9]", name, 0) == 0 || fnmatch("sm_1[0-9][0-9]", name, 0) == 0)
        *goal = (target){TARGET_PTX, (uint32_t)strtoul(name + strlen("sm_"), NULL, 10)};
    else return false;
    return true;
}
