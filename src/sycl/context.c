/* Contexts. */
#include "door.h"

struct deleter {
    void (*call)(void *);
    void *user;
    struct deleter *next;
};

int context_index(ur_context_handle_t context, ur_device_handle_t device) {
    for (; device; device = device->parent)
        for (uint32_t i = 0; i < context->device_count; i++)
            if (context->devices[i]->device == device->device) return (int)i;
    return -1;
}

ur_result_t add_deleter(deleters *list, void (*call)(void *), void *user) {
    POINTERS(call);
    struct deleter *d = malloc(sizeof *d);
    ALLOCATED(d);
    *d = (struct deleter){call, user, *list};
    while (!atomic_compare_exchange_weak(list, &d->next, d)) continue;
    return UR_RESULT_SUCCESS;
}

void run_deleters(deleters *list) {
    for (struct deleter *d = *list, *next; d; d = next) {
        next = d->next;
        d->call(d->user);
        free(d);
    }
}

ur_result_t urContextSetExtendedDeleter(ur_context_handle_t context,
                                        ur_context_extended_deleter_t call, void *user) {
    HANDLES(context);
    return add_deleter(&context->deleters, call, user);
}

static ur_result_t destroy_context(ur_context_handle_t context) {
    run_deleters(&context->deleters);
    falx_context_release(context->context);
    free(context);
    return UR_RESULT_SUCCESS;
}

COUNTED(urContextRetain, urContextRelease, ur_context_handle_t, destroy_context)

ur_result_t urContextCreate(uint32_t count, const ur_device_handle_t *members,
                            const ur_context_properties_t *properties,
                            ur_context_handle_t *context) {
    POINTERS(members && context);
    REQUIRE(!properties || !(properties->flags & UR_CONTEXT_FLAGS_MASK), INVALID_ENUMERATION);
    REQUIRE(count, INVALID_SIZE);
    for (uint32_t i = 0; i < count; i++) HANDLES(members[i]);

    /* falx's handles go behind the door's. SYCL allows a device to be listed twice. */
    ur_context_handle_t c = calloc(1, sizeof *c + 2 * sizeof(void *) * count);
    ALLOCATED(c);
    falx_device **own = (falx_device **)&c->devices[count];
    for (uint32_t i = 0; i < count; i++) {
        int known = context_index(c, members[i]);
        if (known >= 0 && own[known] == members[i]->device) continue;
        own[c->device_count] = members[i]->device;
        c->devices[c->device_count++] = members[i];
    }
    falx_error *err = NULL;
    c->references = 1;
    c->context = falx_context_create(
        FALX_DESC(falx_context_desc, .devices = own, .device_count = c->device_count), &err);
    look_for_exporters();
    if (err) free(c);
    else *context = c;
    return RESULT(err, INVALID_DEVICE);
}

ur_result_t urContextGetInfo(ur_context_handle_t context, ur_context_info_t name, QUERY) {
    HANDLES(context);
    switch (name) {
    case UR_CONTEXT_INFO_NUM_DEVICES: return U32(context->device_count);
    case UR_CONTEXT_INFO_DEVICES:
        return BYTES(context->devices, context->device_count * sizeof(void *));
    case UR_CONTEXT_INFO_REFERENCE_COUNT: return U32(context->references);
    case UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT: return FLAG(true);
    /* libsycl would give the width and pitch in elements, not bytes. Without, it runs a kernel. */
    case UR_CONTEXT_INFO_USM_FILL2D_SUPPORT: return FLAG(false);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}
