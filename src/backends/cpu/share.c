/* Shareable memory is a sealed memfd. It is mapped over an ordinary allocation, which aligns it and
 * counts it against the device's memory. */
#include "backends/share.h"

#include <sys/mman.h>

#include "backends/cpu/cpu.h"
#include "base/shared_file.h"

#define GRANULARITY (64 * KIB)

static void unmap(native_context *context, void *memory, size_t bytes) {
    cpu_backend.devices->deallocate(context, FALX_MEMORY_DEVICE, memory, bytes);
}

static void *map(native_context *context, const share_key *key, size_t bytes, falx_error **err) {
    void *at = cpu_backend.devices->allocate(context, FALX_MEMORY_DEVICE, bytes, GRANULARITY, err);
    if (!at) return NULL;
    if (!shared_file_map(key->descriptor, at, bytes, err)) return unmap(context, at, bytes), NULL;
    madvise(at, bytes, MADV_HUGEPAGE);
    return at;
}

static void *create(native_context *context, size_t bytes, share_key *key, falx_error **err) {
    key->descriptor = shared_file_create("falx-memory", bytes, err);
    return key->descriptor < 0 ? NULL : map(context, key, bytes, err);
}

const share_ops cpu_share_ops = {
    .granularity = GRANULARITY, .create = create, .destroy = unmap, .map = map, .unmap = unmap};
