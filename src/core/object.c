#include "core/object.h"

#include <pthread.h>

#include "base/util.h"

/* Far beyond any descriptor, so that a garbage size is not trusted for reading. */
enum { MAX_DESC_BYTES = 4096 };

bool process_forked;

const char *falx_version(void) { return FALX_VERSION; }

static void mark_forked(void) { process_forked = true; }

/* Threads that race here add the handler twice, which does no harm. */
bool process_begin(void) {
    static atomic_bool watching;
    if (!watching && pthread_atfork(NULL, NULL, mark_forked) == 0) watching = true;
    return watching;
}

void refuse_call(falx_error **err) {
    error_format(
        err, FALX_RUNTIME,
        "falx cannot be used in a child forked after its first use; fork earlier, or exec");
}

static const char *kind_name(object_kind kind) {
    static const char *const names[] = {"platform", "device", "context", "queue", "event",
                                        "program",  "kernel", "buffer",  "graph", "node",
                                        "input",    "plan",   "signal"};
    size_t index = (size_t)kind - OBJECT_PLATFORM;
    return index < COUNT_OF(names) ? names[index] : NULL;
}

void refuse_handle(const void *handle, object_kind kind, falx_error **err) {
    const char *wanted = kind_name(kind);
    const char *given = may_be_object(handle) ? kind_name(((const object *)handle)->kind) : NULL;
    if (!handle) error_format(err, FALX_INVALID, "the %s is null", wanted);
    else if (given) error_format(err, FALX_INVALID, "the %s is in fact a falx_%s", wanted, given);
    else error_format(err, FALX_INVALID, "the %s, %p, is not a handle of falx's", wanted, handle);
}

const void *desc_convert(const void *desc, void *storage, size_t size, falx_error **err) {
    memset(storage, 0, size);
    if (!desc) return storage;
    size_t given = *(const size_t *)desc;
    if (given < sizeof given || given > MAX_DESC_BYTES) {
        error_format(err, FALX_INVALID, "the descriptor's struct_size is %zu; it should be %zu",
                     given, size);
        return NULL;
    }
    for (size_t i = size; i < given; i++) {
        if (((const char *)desc)[i] == 0) continue;
        error_format(err, FALX_INVALID, "the descriptor sets byte %zu, unknown to falx %s", i,
                     FALX_VERSION);
        return NULL;
    }
    return memcpy(storage, desc, MIN(given, size));
}
