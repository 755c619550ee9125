/* Compiling without a device. */
#include <stdlib.h>

#include "backends/backend.h"
#include "core/object.h"
#include "core/program/child.h"
#include "core/program/input.h"

typedef struct owned_translation {
    falx_translation result;
    arena memory;
} owned_translation;

static bool choose_target(const char *name, target *goal, falx_error **err) {
    if (!name || strcmp(name, "cpu") == 0) *goal = cpu_host_target();
    else if (!target_parse(name, goal))
        return fail(err, FALX_INVALID, "unknown target \"%s\": give cpu, spirv, or one like sm_90",
                    name);
    return true;
}

static bool read_inputs(const falx_translate_desc *desc, arena *memory, part *whole,
                        falx_error **err) {
    input *inputs = arena_alloc(memory, desc->input_count, sizeof *inputs, err);
    if (!inputs) return false;
    size_t total = 0;
    for (size_t i = 0; i < desc->input_count; i++) {
        if (!input_read(desc->inputs[i], memory, &inputs[i], err)) return false;
        total += inputs[i].content.unit_count;
    }
    whole->units = arena_alloc(memory, total, sizeof *whole->units, err);
    if (!whole->units) return false;
    for (const input *in = inputs; in < inputs + desc->input_count; in++) {
        for (uint32_t i = 0; i < in->content.unit_count; i++) {
            const unit *u = &in->content.units[i];
            if (is_vendor_code(u))
                return fail(err, FALX_UNSUPPORTED,
                            "%s is PTX or a GPU's binary, which only its driver can compile",
                            u->name);
            whole->units[whole->unit_count++] = *u;
        }
    }
    return true;
}

static bool translate(const falx_translate_desc *desc, owned_translation *t, falx_error **err) {
    target goal;
    part whole = {0};
    answer reply = {0};
    if (!desc->input_count) return fail(err, FALX_INVALID, "there is nothing to compile");
    if (!build_flags_check(desc->flags, err) ||
        !list_check((const void *)desc->inputs, desc->input_count, "inputs", err) ||
        !choose_target(desc->target, &goal, err) || !read_inputs(desc, &t->memory, &whole, err) ||
        !child_build(whole.units, whole.unit_count, goal,
                     request_flags_of(desc->flags & FALX_BUILD_OPEN_SYMBOLS), &t->memory, &reply,
                     err))
        return false;

    blob code = reply.made.code;
    if (goal.kind == TARGET_PTX && reply.made.import_count)
        return fail(err, FALX_UNSUPPORTED,
                    "\"%s\" is undefined, and PTX cannot leave it open; SPIR-V can",
                    reply.made.imports[0]);
    if (goal.kind == TARGET_PTX && !reply.made.kernel_count)
        return fail(err, FALX_UNSUPPORTED,
                    "there is no kernel, and PTX cannot hold a library; SPIR-V can");
    if (goal.kind == TARGET_CPU &&
        !container_write(whole.units, whole.unit_count, goal, &reply.made, &t->memory, &code, err))
        return false;
    t->result = (falx_translation){code.data, code.bytes, reply.log};
    return true;
}

falx_translation *falx_translate(const falx_translate_desc *desc, falx_error **err) {
    falx_translate_desc storage;
    desc = call_allowed(err) ? desc_read(desc, &storage, sizeof storage, err) : NULL;
    if (!desc) return NULL;
    owned_translation *t = calloc(1, sizeof *t);
    if (t ? translate(desc, t, err) : fail_memory(err)) return &t->result;
    falx_translation_free((falx_translation *)t);
    return NULL;
}

void falx_translation_free(falx_translation *translation) {
    if (!translation) return;
    owned_translation *t = CONTAINER_OF(translation, owned_translation, result);
    arena_free(&t->memory);
    free(t);
}
