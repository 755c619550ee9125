#include "core/graph/action.h"

#include <stdlib.h>

action empty_action = {{COMMAND_EMPTY}, 1, FALX_NODE_EMPTY};

/* One allocation, with empty lists of these sizes. */
static action *allocate(const command *c, size_t uses, size_t bindings, size_t stagings,
                        falx_error **err) {
    action *a = malloc(sizeof *a + uses * sizeof(use) + bindings * sizeof(input_binding) +
                       stagings * sizeof(staging) + c->payload_bytes);
    if (!a) return fail_memory(err), NULL;
    *a = (action){*c, 1, .uses = (use *)(a + 1)};
    a->bindings = (input_binding *)(a->uses + uses);
    a->stagings = (staging *)(a->bindings + bindings);
    a->command.payload = a->stagings + stagings;
    if (c->payload_bytes) memcpy(a->stagings + stagings, c->payload, c->payload_bytes);
    return a;
}

static void add_use(action *a, use u) {
    body_hold(u.body);
    a->uses[a->use_count++] = u;
}

/* A graph stands for the application, so its hold on a program is a lease. */
static void release_program(void *program) { falx_program_release(program); }

static void keep_kernel(action *a, const falx_kernel *kernel) {
    a->kernel = kernel;
    a->keeps = (keepsake){falx_program_retain(kernel->info.program), release_program};
}

/* A graph has each buffer on its device throughout, and brings a host task what it needs. */
static bool stage(action *a, use *u, place *p, falx_error **err) {
    staging *st = &a->stagings[a->staging_count];
    if (!use_on_device(u, p, &st->host, &st->device, err)) return false;
    st->bytes = u->to - u->from;
    st->written = u->mode & FALX_WRITE;
    a->staging_count += st->host != NULL;
    return true;
}

action *action_new(const submission *s, falx_error **err) {
    bool on_host = s->command.kind == COMMAND_HOST_TASK;
    size_t arguments = s->binds_inputs ? s->launch->kernel->info.parameter_count : 0;
    action *a = allocate(&s->command, s->use_count, arguments, on_host ? s->use_count : 0, err);
    if (!a) return NULL;
    a->type = s->type;
    for (size_t i = 0; i < s->use_count; i++) {
        use u = s->uses[i];
        if (on_host && !stage(a, &u, s->queue->place, err)) return action_drop(a), NULL;
        add_use(a, u);
    }
    for (size_t i = 0; i < arguments; i++)
        if (s->launch->args[i].type == FALX_TYPE_INPUT)
            a->bindings[a->binding_count++] =
                (input_binding){s->launch->args[i].value.pointer,
                                s->command.launch.function->facts.parameters[i].offset};
    return a;
}

void action_adopt(action *a, const submission *s) {
    if (s->launch) {
        keep_kernel(a, s->launch->kernel);
        return;
    }
    a->keeps = s->keeps;
    if (a->keeps.counted) ((object *)a->keeps.thing)->references++;
}

action *action_copy(const action *a, falx_error **err) {
    action *copy = allocate(&a->command, a->use_count + a->binding_count, a->binding_count, 0, err);
    if (!copy) return NULL;
    copy->type = a->type;
    keep_kernel(copy, a->kernel);
    for (size_t i = 0; i < a->use_count; i++) add_use(copy, a->uses[i]);
    copy->binding_count = a->binding_count;
    memcpy(copy->bindings, a->bindings, a->binding_count * sizeof(input_binding));
    return copy;
}

action *action_settle(action *a, falx_error **err) {
    if (!a->binding_count) return action_hold(a);
    action *settled = action_copy(a, err);
    if (!settled) return NULL;
    for (const input_binding *b = a->bindings; b < a->bindings + a->binding_count; b++) {
        memcpy((char *)settled->command.payload + b->offset, b->input->value, b->input->head.bytes);
        if (b->input->use.body) add_use(settled, b->input->use);
    }
    settled->binding_count = 0;
    return settled;
}

action *action_hold(action *a) {
    atomic_fetch_add_explicit(&a->references, 1, memory_order_relaxed);
    return a;
}

void action_drop(action *a) {
    if (!a || (a->references > 1 && --a->references)) return;
    for (size_t i = 0; i < a->use_count; i++) body_drop(a->uses[i].body);
    if (a->keeps.drop) a->keeps.drop(a->keeps.thing);
    free(a);
}
