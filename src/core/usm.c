/* The public face of unified memory. */
#include "base/util.h"
#include "core/heap.h"
#include "core/ipc/memory.h"

#define MAX_ALIGNMENT GIB

static void *allocate(place *p, falx_memory_kind kind, size_t bytes, size_t alignment,
                      tenure holder, bool shareable, falx_error **err) {
    static const struct {
        const char *name;
        falx_features feature;
    } kinds[] = {
        [FALX_MEMORY_DEVICE] = {"device", FALX_FEATURE_DEVICE_MEMORY},
        [FALX_MEMORY_HOST] = {"host", FALX_FEATURE_HOST_MEMORY},
        [FALX_MEMORY_SHARED] = {"shared", FALX_FEATURE_SHARED_MEMORY},
    };
    if (!p) return NULL;
    const falx_device *device = p->device;
    if (kind >= COUNT_OF(kinds) || !kinds[kind].name)
        return fail(err, FALX_INVALID, "there is no kind of memory %u", kind), NULL;

    void *memory = NULL;
    /* Host memory is bounded by the host, and here only so that sizes cannot overflow. */
    uint64_t most =
        kind == FALX_MEMORY_HOST ? (uint64_t)1 << 47 : device->info.max_allocation_bytes;
    if (!(device->info.features & kinds[kind].feature))
        error_format(err, FALX_UNSUPPORTED, "the device has none");
    else if (alignment > MAX_ALIGNMENT || (alignment && !is_power_of_two(alignment)))
        error_format(err, FALX_INVALID, "alignment %zu is not a power of two up to 1 GiB",
                     alignment);
    else if (bytes > most)
        error_format(err, FALX_NO_MEMORY, "the most it can give is %zu", (size_t)most);
    else if (!bytes || (memory = shareable ? shareable_alloc(p, kind, bytes, alignment, err)
                                           : heap_alloc(p, kind, bytes, alignment, holder, err)))
        return memory;
    error_prefix(err, "allocation of %zu bytes of %s memory on %s", bytes, kinds[kind].name,
                 device->id);
    return NULL;
}

void *usm_alloc(place *p, falx_memory_kind kind, size_t bytes, size_t alignment, tenure holder,
                falx_error **err) {
    return allocate(p, kind, bytes, alignment, holder, false, err);
}

void *falx_alloc(falx_device *device, falx_memory_kind kind, size_t count, size_t size,
                 falx_error **err) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return usm_alloc(place_open(NULL, device, err), kind, bytes, 0, TENURE_APPLICATION, err);
    error_format(err, FALX_NO_MEMORY, "allocation of %zu times %zu bytes: the size overflows",
                 count, size);
    return NULL;
}

void *falx_alloc_with(falx_device *device, const falx_alloc_desc *desc, falx_error **err) {
    falx_alloc_desc storage;
    if (!(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !flags_check(desc->flags, FALX_ALLOC_SHAREABLE, err))
        return NULL;
    return allocate(place_open(desc->context, device, err), desc->kind, desc->bytes,
                    desc->alignment, TENURE_APPLICATION, desc->flags & FALX_ALLOC_SHAREABLE, err);
}

bool falx_free(void *pointer, falx_error **err) {
    return !pointer || process_forked || heap_free(pointer, TENURE_APPLICATION, true, err);
}

/* Leaves the kind unknown for a pointer outside the context's allocations. */
static bool query(falx_context *context, const void *pointer, allocation *found, falx_error **err) {
    if (context ? !object_check(context, OBJECT_CONTEXT, err) : !call_allowed(err)) return false;
    if (!heap_find(pointer, found) ||
        (size_t)((const char *)pointer - found->start) >= found->bytes ||
        (context && found->place->context != context))
        found->kind = FALX_MEMORY_UNKNOWN;
    return true;
}

static bool query_known(falx_context *context, const void *pointer, allocation *found,
                        falx_error **err) {
    if (!query(context, pointer, found, err)) return false;
    return found->kind != FALX_MEMORY_UNKNOWN ||
           fail(err, FALX_INVALID, "%p is not in an allocation of %s", pointer,
                context ? "the context" : "falx's");
}

falx_memory_kind falx_pointer_kind(falx_context *context, const void *pointer, falx_error **err) {
    allocation a;
    return query(context, pointer, &a, err) ? a.kind : FALX_MEMORY_UNKNOWN;
}

falx_device *falx_pointer_device(falx_context *context, const void *pointer, falx_error **err) {
    allocation a;
    if (!query_known(context, pointer, &a, err)) return NULL;
    return a.kind == FALX_MEMORY_HOST ? a.place->context->devices[0] : a.place->device;
}

void *falx_pointer_base(falx_context *context, const void *pointer, size_t *bytes,
                        falx_error **err) {
    allocation a;
    if (!query_known(context, pointer, &a, err)) return NULL;
    if (bytes) *bytes = a.bytes;
    return a.start;
}
