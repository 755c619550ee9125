/* Running commands, and the events that they wait for and signal. */
#include <signal.h>

#include "backends/cpu/cpu.h"
#include "level_zero/driver/internal.h"

#define STACK_BYTES (64 * MIB)

order order_copy(const order *o) {
    order copy = *o;
    if (o->kernel) {
        const kernel *k = CHECKED(kernel, o->kernel);
        copy.launch.packed = duplicate(o->launch.packed, k->code.facts.argument_bytes);
    }
    return copy;
}

void orders_free(order_list *orders) {
    for (size_t i = 0; i < orders->count; i++) free(orders->at[i].launch.packed);
    free(orders->at);
    *orders = (order_list){0};
}

/* ---- Submitting ------------------------------------------------------------------------------ */

static void hold(const engine *e, order *o, void *thing) {
    if (!thing) return;
    entity *used = entity_check(thing, ((entity *)thing)->kind);
    REQUIRE(!context_of(used) || context_of(used) == e->context,
            "a command uses a %s of another context", used->kind);
    used->uses++;
    PUSH(&o->held, used);
}

/* Memory of another context is ordinary memory, if the host can reach it. */
static void hold_memory(const engine *e, order *o, const void *pointer, size_t bytes) {
    allocation *a = allocation_at(pointer);
    if (!a || (a->type != ZE_MEMORY_TYPE_DEVICE && context_of(a) && context_of(a) != e->context))
        return;
    REQUIRE((const char *)pointer + bytes <= a->start + a->bytes || a->source == BORROWED,
            "a command reaches past the end of an allocation");
    REQUIRE(a->type != ZE_MEMORY_TYPE_DEVICE || gpu_reaches(e->gpu, a->owner),
            "a command uses memory of a device that is no peer");
    hold(e, o, a);
}

static size_t span_of(const size_t extent[3], const size_t pitch[2]) {
    return extent[0] + (extent[1] - 1) * pitch[0] + (extent[2] - 1) * pitch[1];
}

static void hold_operands(const engine *e, order *o) {
    const copy_command *copy = &o->plain.copy;
    if (o->plain.kind == COMMAND_COPY) {
        hold_memory(e, o, copy->to, span_of(copy->extent, copy->to_pitch));
        hold_memory(e, o, copy->from, span_of(copy->extent, copy->from_pitch));
    }
    if (o->plain.kind == COMMAND_FILL)
        hold_memory(e, o, o->plain.range.start, o->plain.range.bytes);
    if (o->stamp) hold_memory(e, o, o->stamp, sizeof *o->stamp);
    for (uint32_t i = 0; o->kernel && i < o->kernel->code.facts.parameter_count; i++) {
        const falx_parameter *p = &o->kernel->code.facts.parameters[i];
        void *pointer = NULL;
        if (p->type == FALX_TYPE_POINTER)
            memcpy((void *)&pointer, o->launch.packed + p->offset, sizeof pointer);
        if (pointer) hold_memory(e, o, pointer, 0);
    }
}

/* ---- Running --------------------------------------------------------------------------------- */

static void perform(const engine *e, order *o) {
    while (o->kind == WAIT && !o->event->signaled) await_progress(UINT64_MAX);
    if (o->kind == RESET) o->event->signaled = false;
    if (o->kind == STAMP) *o->stamp = gpu_clock();
    if (o->kind == LAUNCH || o->kind == TRANSFER) {
        memory_reveal(o, e->gpu);
        /* Tests fill one cell from several streams, which is no race that they care about. */
        bool alone = o->plain.kind == COMMAND_FILL;
        if (!alone) pthread_mutex_unlock(&guard);
        o->plain.payload = o->pattern;
        if (o->kind == LAUNCH) kernel_run(o->kernel, &o->launch);
        else command_run(&o->plain, NULL);
        if (!alone) pthread_mutex_lock(&guard);
        memory_done();
    }
    for (size_t i = 0; i < o->held.count; i++) o->held.at[i]->uses--;
    free((void *)o->held.at);
    if (!o->signal) return;
    REQUIRE(!o->signal->signaled || o->signal->counted,
            "an event is signaled again without a reset");
    o->signal->signaled = true;
    pthread_cond_broadcast(&progressed);
}

static void *serve(void *argument) {
    engine *e = argument;
    pthread_mutex_lock(&guard);
    while (!e->stopping) {
        order_list batch = e->waiting;
        e->waiting = (order_list){0};
        for (size_t first = 0, end = 1; first < batch.count; first = end++) {
            while (batch.at[first].unordered && end < batch.count && batch.at[end].unordered) end++;
            for (size_t i = end; i-- > first; e->unfinished--) perform(e, &batch.at[i]);
        }
        orders_free(&batch);
        if (e->unfinished) continue;
        pthread_cond_broadcast(&progressed);
        pthread_cond_wait(&e->wake, &guard);
    }
    pthread_mutex_unlock(&guard);
    return NULL;
}

static void start(engine *e) {
    pthread_attr_t attributes;
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &blocked);
    pthread_cond_init(&e->wake, NULL);
    REQUIRE(pthread_create(&e->thread, &attributes, serve, e) == 0, "cannot start a thread");
    pthread_attr_destroy(&attributes);
    e->started = true;
}

void engine_submit(engine *e, order o) {
    hold(e, &o, o.event);
    hold(e, &o, o.signal);
    hold(e, &o, o.kernel);
    hold(e, &o, o.holder);
    hold_operands(e, &o);
    if (o.signal && o.signal->counted) o.signal->signaled = false;
    if (!e->started) start(e);
    PUSH(&e->waiting, o);
    e->unfinished++;
    pthread_cond_signal(&e->wake);
}

void engine_replay(engine *e, const order_list *orders, entity *holder) {
    engine_submit(e, (order){BARRIER});
    for (size_t i = 0; i < orders->count; i++) engine_submit(e, order_copy(&orders->at[i]));
    engine_submit(e, (order){BARRIER, .holder = holder});
}

bool engine_await(engine *e, uint64_t timeout) {
    while (e->unfinished && await_progress(timeout)) {
    }
    memory_conceal();
    return !e->unfinished;
}

void engine_stop(engine *e) {
    REQUIRE(!e->unfinished, "a list or queue is destroyed while its commands run");
    if (!e->started) return;
    e->stopping = true;
    pthread_cond_signal(&e->wake);
    pthread_mutex_unlock(&guard);
    pthread_join(e->thread, NULL);
    pthread_mutex_lock(&guard);
}

/* ---- Events ---------------------------------------------------------------------------------- */

typedef struct event_pool {
    entity base;
    uint32_t count;
    bool counted, visible;
    bool *taken;
} event_pool;

ze_result_t zeEventPoolCreate(ze_context_handle_t handle, const ze_event_pool_desc_t *desc,
                              uint32_t device_count, ze_device_handle_t *devices,
                              ze_event_pool_handle_t *made) {
    ENTER();
    for (uint32_t i = 0; i < device_count; i++) CHECKED(gpu, devices[i]);
    bool counted = find_chained(desc->pNext, STYPE_COUNTER_POOL);
    REFUSE_UNLESS(config.is_new || !counted, UNSUPPORTED_FEATURE);
    event_pool *p = CREATE(event_pool, CHECKED(context, handle));
    *p = (event_pool){p->base, desc->count, counted, desc->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                      zeroed(desc->count)};
    *made = (ze_event_pool_handle_t)p;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t handle) {
    ENTER_SURELY();
    event_pool *p = CHECKED(event_pool, handle);
    entity_destroy(p);
    free(p->taken);
    return verdict;
}

ze_result_t zeEventCreate(ze_event_pool_handle_t handle, const ze_event_desc_t *desc,
                          ze_event_handle_t *made) {
    ENTER();
    event_pool *p = CHECKED(event_pool, handle);
    REQUIRE(desc->index < p->count && !p->taken[desc->index], "an event's place is not free");
    p->taken[desc->index] = true;
    event *e = CREATE(event, p);
    e->index = desc->index;
    e->counted = p->counted;
    *made = (ze_event_handle_t)e;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventDestroy(ze_event_handle_t handle) {
    ENTER_SURELY();
    event *e = CHECKED(event, handle);
    entity_destroy(e);
    ((event_pool *)e->base.parent)->taken[e->index] = false;
    return verdict;
}

static ze_result_t await_event(ze_event_handle_t handle, uint64_t timeout, ze_result_t verdict) {
    const event *e = CHECKED(event, handle);
    REQUIRE(((event_pool *)e->base.parent)->visible, "the host looks at an event of the device's");
    if (e->recording) return (ze_result_t)RESULT_CAPTURE_UNSUPPORTED;
    while (!e->signaled && await_progress(timeout)) {
    }
    if (!e->signaled) return ZE_RESULT_NOT_READY;
    if (timeout) memory_conceal();
    return verdict;
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t handle, uint64_t timeout) {
    ENTER_SURELY();
    return await_event(handle, timeout, verdict);
}

ze_result_t zeEventQueryStatus(ze_event_handle_t handle) {
    ENTER_SURELY();
    return await_event(handle, verdict ? UINT64_MAX : 0, verdict);
}

ze_result_t zeEventHostSignal(ze_event_handle_t handle) {
    ENTER();
    CHECKED(event, handle)->signaled = true;
    pthread_cond_broadcast(&progressed);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeEventHostReset(ze_event_handle_t handle) {
    ENTER();
    event *e = CHECKED(event, handle);
    REFUSE_UNLESS(!e->counted, UNSUPPORTED_FEATURE);
    REQUIRE(!e->base.uses, "an event is reset while the device uses it");
    e->signaled = false;
    return ZE_RESULT_SUCCESS;
}
