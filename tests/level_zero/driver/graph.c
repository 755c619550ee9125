/* Mutable lists, and capture. A capture keeps the commands of all its lists in the order in which
 * they came, which satisfies every wait among them. */
#include <stdio.h>

#include "level_zero/driver/internal.h"

/* ---- Mutable lists --------------------------------------------------------------------------- */

ze_result_t zeCommandListGetNextCommandIdExp(ze_command_list_handle_t handle,
                                             const flags_desc *desc, uint64_t *id) {
    ENTER();
    list *l = CHECKED(list, handle);
    REFUSE_UNLESS(l->is_mutable && !l->closed && desc->head.stype == STYPE_MUTABLE_ID,
                  INVALID_ARGUMENT);
    l->next_is_mutable = true;
    *id = l->orders.count + 1;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t mutate(list *l, const chained *change) {
    const mutable_argument *argument = (const mutable_argument *)change;
    const mutable_triple *triple = (const mutable_triple *)change;
    uint64_t index = triple->id - 1;
    REFUSE_UNLESS(index < l->orders.count && l->orders.at[index].is_mutable, INVALID_ARGUMENT);
    launch_state *launch = &l->orders.at[index].launch;
    const kernel *k = CHECKED(kernel, l->orders.at[index].kernel);
    switch (change->stype) {
    case STYPE_MUTABLE_ARGUMENT:
        return set_argument(k, launch->packed, argument->index, argument->bytes, argument->value);
    case STYPE_MUTABLE_GROUP_COUNT: launch->groups = *((const mutable_count *)change)->count; break;
    case STYPE_MUTABLE_OFFSET: memcpy(launch->offset, triple->values, sizeof launch->offset); break;
    case STYPE_MUTABLE_GROUP_SIZE:
        memcpy(launch->size, triple->values, sizeof launch->size);
        return check_group_size(k, launch->size);
    default: return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListUpdateMutableCommandsExp(ze_command_list_handle_t handle,
                                                  const flags_desc *desc) {
    ENTER();
    list *l = CHECKED(list, handle);
    REFUSE_UNLESS(l->is_mutable && desc->head.stype == STYPE_MUTABLE_COMMANDS, INVALID_ARGUMENT);
    REQUIRE(!l->base.uses, "a list is changed while the device runs it");
    l->closed = false;
    ze_result_t result = ZE_RESULT_SUCCESS;
    for (const chained *change = desc->head.next; change && !result; change = change->next)
        result = mutate(l, change);
    return result;
}

/* ---- Capture --------------------------------------------------------------------------------- */

typedef struct recording {
    entity base;
    order_list orders;
    ARRAY_OF(list *) lists; /* the primary one first */
    ARRAY_OF(event *) signaled;
} recording;

typedef struct executable {
    entity base;
} executable;

static void enlist(recording *r, list *l) {
    l->recording = r;
    l->work = 1;
    l->joined_work = 0;
    PUSH(&r->lists, l);
}

ze_result_t record_wait(list *l, event *e) {
    if (l->recording && l->recording != e->recording)
        return (ze_result_t)RESULT_CAPTURE_MERGE_ATTEMPT;
    REFUSE_UNLESS(l->immediate, INVALID_ARGUMENT);
    if (!l->recording) enlist(e->recording, l);
    else if (e->signaler != l) e->signaler->joined_work = MAX(e->signaler->joined_work, e->work);
    return ZE_RESULT_SUCCESS;
}

void record_order(list *l, order o) {
    recording *r = l->recording;
    l->work += o.kind >= STAMP;
    if (o.signal) {
        o.signal->recording = r;
        o.signal->signaler = l;
        o.signal->work = l->work;
        PUSH(&r->signaled, o.signal);
        if (o.signal->counted) o.signal = NULL;
    }
    o.unordered = false;
    if (o.kind > BARRIER || o.signal) PUSH(&r->orders, o);
}

ze_result_t zeCommandListBeginGraphCaptureExt(ze_command_list_handle_t handle, const void *next) {
    ENTER();
    list *l = CHECKED(list, handle);
    REFUSE_UNLESS(!next && l->immediate && !l->synchronous && !l->recording, INVALID_ARGUMENT);
    enlist(CREATE(recording, l->base.parent), l);
    return ZE_RESULT_SUCCESS;
}

/* It has only its two answers. */
ze_result_t zeCommandListIsGraphCaptureEnabledExt(ze_command_list_handle_t handle) {
    ENTER_SURELY();
    return (ze_result_t)(CHECKED(list, handle)->recording ? RESULT_QUERY_TRUE : RESULT_QUERY_FALSE);
}

static void recording_destroy(recording *r) {
    entity_destroy(r);
    orders_free(&r->orders);
}

ze_result_t zeCommandListEndGraphCaptureExt(ze_command_list_handle_t handle, const void *next,
                                            recorded_handle *made) {
    ENTER_SURELY();
    const list *l = CHECKED(list, handle);
    recording *r = l->recording;
    if (!r) return (ze_result_t)RESULT_NOT_CAPTURING;
    REFUSE_UNLESS(!next && r->lists.at[0] == l, INVALID_ARGUMENT);
    ze_result_t result = verdict;
    for (size_t i = 0; i < r->lists.count; i++) {
        list *member = r->lists.at[i];
        if (i && member->joined_work != member->work) result = (ze_result_t)RESULT_UNJOINED_FORKS;
        member->recording = NULL;
    }
    for (size_t i = 0; i < r->signaled.count; i++)
        if (r->signaled.at[i]->recording == r) r->signaled.at[i]->recording = NULL;
    free((void *)r->lists.at);
    free((void *)r->signaled.at);
    if (result) recording_destroy(r);
    else *made = (recorded_handle)r;
    return result;
}

ze_result_t zeGraphIsEmptyExt(recorded_handle handle) {
    ENTER();
    bool empty = !CHECKED(recording, handle)->orders.count;
    return (ze_result_t)(empty ? RESULT_QUERY_TRUE : RESULT_QUERY_FALSE);
}

ze_result_t zeGraphDumpContentsExt(recorded_handle handle, const char *path, const void *next) {
    ENTER();
    const order_list *orders = &CHECKED(recording, handle)->orders;
    REFUSE_UNLESS(!next || find_chained(next, STYPE_DUMP), INVALID_ARGUMENT);
    FILE *out = fopen(path, "we");
    REFUSE_UNLESS(out, UNKNOWN);
    fputs("digraph {\n", out);
    for (size_t i = 0; i < orders->count; i++) {
        const kernel *k = orders->at[i].kernel;
        fprintf(out, "  %zu [label=\"%s\"]\n", i, k ? k->code.facts.name : "command");
        if (i) fprintf(out, "  %zu -> %zu\n", i - 1, i);
    }
    fputs("}\n", out);
    return fclose(out) ? ZE_RESULT_ERROR_UNKNOWN : ZE_RESULT_SUCCESS;
}

ze_result_t zeGraphDestroyExt(recorded_handle handle) {
    ENTER_SURELY();
    recording_destroy(CHECKED(recording, handle));
    return verdict;
}

ze_result_t zeGraphInstantiateExt(recorded_handle handle, const void *next,
                                  executable_handle *made) {
    ENTER();
    REFUSE_UNLESS(!next, INVALID_ARGUMENT);
    *made = (executable_handle)CREATE(executable, CHECKED(recording, handle));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeExecutableGraphDestroyExt(executable_handle handle) {
    ENTER_SURELY();
    entity_destroy(CHECKED(executable, handle));
    return verdict;
}

ze_result_t zeCommandListAppendGraphExt(ze_command_list_handle_t handle, executable_handle graph,
                                        const void *next, SYNC_PARAMETERS) {
    ENTER();
    REFUSE_UNLESS(!next, INVALID_ARGUMENT);
    entity *e = &CHECKED(executable, graph)->base;
    return list_replay(CHECKED(list, handle), &((recording *)e->parent)->orders, e, SYNCS);
}
