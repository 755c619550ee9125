/* Pools, and allocation in a queue's order. An allocation of falx's can be used at once, and a free
 * spares the commands submitted before it, so neither has to wait for its turn. */
#include "pool.h"

#include <pthread.h>
#include <search.h>

#include "command.h"

typedef struct member {
    const void *pointer;
    size_t bytes;
    ur_usm_pool_handle_t pool;
} member;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for these, and all pools' accounts */
static void *members;                                    /* a tree, by address */
static atomic_size_t member_count;

static int compare(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const member *)a)->pointer;
    uintptr_t second = (uintptr_t)((const member *)b)->pointer;
    return (first > second) - (first < second);
}

static member *find(const void *pointer) {
    member **found = tfind(&(member){pointer}, &members, compare);
    return found ? *found : NULL;
}

static ur_result_t enter(member *m) {
    ur_usm_pool_handle_t pool = m->pool;
    REQUIRE(!pool->limit || m->bytes <= pool->limit - pool->used, OUT_OF_DEVICE_MEMORY);
    ALLOCATED(tsearch(m, &members, compare));
    member_count++;
    pool->used += m->bytes;
    if (pool->used > pool->used_high) pool->used_high = pool->used;
    if (pool->used > pool->reserved_high) pool->reserved_high = pool->used;
    return urUSMPoolRetain(pool);
}

ur_result_t pool_add(ur_usm_pool_handle_t pool, const void *pointer, size_t bytes) {
    member *m = malloc(sizeof *m);
    ALLOCATED(m);
    *m = (member){pointer, bytes, pool};
    pthread_mutex_lock(&lock);
    ur_result_t result = enter(m);
    pthread_mutex_unlock(&lock);
    if (result) free(m);
    return result;
}

void pool_remove(const void *pointer) {
    if (!member_count) return;
    pthread_mutex_lock(&lock);
    member *m = find(pointer);
    if (m) {
        tdelete(m, &members, compare);
        member_count--;
        m->pool->used -= m->bytes;
    }
    pthread_mutex_unlock(&lock);
    if (m) urUSMPoolRelease(m->pool);
    free(m);
}

ur_usm_pool_handle_t pool_of(const void *pointer) {
    if (!member_count) return NULL;
    pthread_mutex_lock(&lock);
    const member *m = find(pointer);
    ur_usm_pool_handle_t pool = m ? m->pool : NULL;
    pthread_mutex_unlock(&lock);
    return pool;
}

/* ---- Pools ----------------------------------------------------------------------------------- */

static ur_result_t destroy_pool(ur_usm_pool_handle_t pool) {
    if (!pool->device) urContextRelease(pool->context);
    free(pool);
    return UR_RESULT_SUCCESS;
}

COUNTED(urUSMPoolRetain, urUSMPoolRelease, ur_usm_pool_handle_t, destroy_pool)

ur_result_t urUSMPoolCreate(ur_context_handle_t context, ur_usm_pool_desc_t *desc,
                            ur_usm_pool_handle_t *handle) {
    HANDLES(context);
    POINTERS(desc && handle);
    REQUIRE(!(desc->flags & UR_USM_POOL_FLAGS_MASK), INVALID_ENUMERATION);
    REQUIRE(!find_in_chain(desc, UR_STRUCTURE_TYPE_USM_POOL_BUFFER_DESC), UNSUPPORTED_FEATURE);
    ALLOCATED(*handle = malloc(sizeof **handle));
    **handle = (struct ur_usm_pool_handle_t_){
        1, .zeroed = desc->flags & UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK, .context = context};
    return urContextRetain(context);
}

/* Here libsycl gives the pool's maximum size and its threshold as the two limits. */
ur_result_t urUSMPoolCreateExp(ur_context_handle_t context, ur_device_handle_t device,
                               ur_usm_pool_desc_t *desc, ur_usm_pool_handle_t *handle) {
    HANDLES(device);
    TRY(urUSMPoolCreate(context, desc, handle));
    const ur_usm_pool_limits_desc_t *limits =
        find_in_chain(desc, UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC);
    if (limits) (*handle)->limit = limits->maxPoolableSize;
    if (limits) (*handle)->threshold = limits->minDriverAllocSize;
    return UR_RESULT_SUCCESS;
}

ur_result_t urUSMPoolDestroyExp(ur_context_handle_t context, ur_device_handle_t device,
                                ur_usm_pool_handle_t pool) {
    HANDLES(context && device && pool);
    REQUIRE(!pool->device, INVALID_VALUE);
    return urUSMPoolRelease(pool);
}

static void release_default_pool(void *pool) { urUSMPoolRelease(pool); }

static ur_result_t find_default_pool(ur_context_handle_t context, ur_device_handle_t device,
                                     ur_usm_pool_handle_t *handle) {
    for (*handle = context->default_pools; *handle; *handle = (*handle)->next)
        if ((*handle)->device == device) return UR_RESULT_SUCCESS;
    ur_usm_pool_handle_t pool = malloc(sizeof *pool);
    ALLOCATED(pool);
    *pool = (struct ur_usm_pool_handle_t_){1, .context = context, device, context->default_pools};
    ur_result_t result = add_deleter(&context->deleters, release_default_pool, pool);
    if (result) free(pool);
    else *handle = context->default_pools = pool;
    return result;
}

ur_result_t urUSMPoolGetDefaultDevicePoolExp(ur_context_handle_t context, ur_device_handle_t device,
                                             ur_usm_pool_handle_t *handle) {
    HANDLES(context && device);
    POINTERS(handle);
    pthread_mutex_lock(&lock);
    ur_result_t result = find_default_pool(context, device, handle);
    pthread_mutex_unlock(&lock);
    return result;
}

/* No other can be made current. */
ur_result_t urUSMPoolGetDevicePoolExp(ur_context_handle_t context, ur_device_handle_t device,
                                      ur_usm_pool_handle_t *handle) {
    return urUSMPoolGetDefaultDevicePoolExp(context, device, handle);
}

/* A pool reserves just what is in use, so it has nothing to give back. */
ur_result_t urUSMPoolTrimToExp(ur_context_handle_t context, ur_device_handle_t device,
                               ur_usm_pool_handle_t pool, size_t kept) {
    (void)kept;
    HANDLES(context && device && pool);
    return UR_RESULT_SUCCESS;
}

static size_t *account(ur_usm_pool_handle_t pool, ur_usm_pool_info_t name) {
    switch (name) {
    case UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP: return &pool->threshold;
    case UR_USM_POOL_INFO_MAXIMUM_SIZE_EXP: return &pool->limit;
    case UR_USM_POOL_INFO_RESERVED_CURRENT_EXP:
    case UR_USM_POOL_INFO_USED_CURRENT_EXP: return &pool->used;
    case UR_USM_POOL_INFO_RESERVED_HIGH_EXP: return &pool->reserved_high;
    case UR_USM_POOL_INFO_USED_HIGH_EXP: return &pool->used_high;
    default: return NULL;
    }
}

ur_result_t urUSMPoolGetInfo(ur_usm_pool_handle_t pool, ur_usm_pool_info_t name, QUERY) {
    HANDLES(pool);
    if (name == UR_USM_POOL_INFO_REFERENCE_COUNT) return U32(pool->references);
    if (name == UR_USM_POOL_INFO_CONTEXT) return HANDLE(pool->context);
    const size_t *value = account(pool, name);
    REQUIRE(value, INVALID_ENUMERATION);
    pthread_mutex_lock(&lock);
    ur_result_t result = BYTES(value, sizeof *value);
    pthread_mutex_unlock(&lock);
    return result;
}

ur_result_t urUSMPoolGetInfoExp(ur_usm_pool_handle_t pool, ur_usm_pool_info_t name, void *out,
                                size_t *needed) {
    return urUSMPoolGetInfo(pool, name, out ? sizeof(size_t) : 0, out, needed);
}

ur_result_t urUSMPoolSetInfoExp(ur_usm_pool_handle_t pool, ur_usm_pool_info_t name, void *value,
                                size_t bytes) {
    HANDLES(pool);
    POINTERS(value);
    size_t *to = account(pool, name);
    if (!to || to == &pool->limit || to == &pool->used)
        return UNANSWERED(name, UR_USM_POOL_INFO_USED_HIGH_EXP);
    REQUIRE(bytes == sizeof *to, INVALID_SIZE);
    pthread_mutex_lock(&lock);
    memcpy(to, value, bytes);
    pthread_mutex_unlock(&lock);
    return UR_RESULT_SUCCESS;
}

/* ---- In a queue's order ---------------------------------------------------------------------- */

static ur_result_t allocate_on(const route *to, falx_memory_kind kind, ur_usm_pool_handle_t pool,
                               size_t bytes, const ur_exp_async_usm_alloc_properties_t *properties,
                               void **pointer) {
    HANDLES(to->queue);
    POINTERS(pointer);
    REQUIRE(!properties || !(properties->flags & UR_EXP_ASYNC_USM_ALLOC_FLAGS_MASK),
            INVALID_ENUMERATION);
    ur_context_handle_t context = to->queue->context;
    ur_device_handle_t device = to->queue->device;
    /* A recording would have to allocate at each run. */
    REQUIRE(!falx_queue_is_recording(to->queue->queue, NULL), UNSUPPORTED_FEATURE);
    if (!pool && kind == FALX_MEMORY_DEVICE) TRY(urUSMPoolGetDevicePoolExp(context, device, &pool));
    *pointer = NULL;
    if (bytes) TRY(allocate(context, device, kind, 0, pool, bytes, pointer));

    command zero = {FILL, .fill = {sizeof zero.fill, *pointer, "", 1, {bytes, 1, 1}}};
    ur_result_t result = submit(to, bytes && pool && pool->zeroed ? &zero : &(command){MARKER});
    if (result && *pointer) urUSMFree(context, *pointer);
    return result;
}

#define ALLOCATE(name, kind)                                                                      \
    ur_result_t name(ur_queue_handle_t queue, ur_usm_pool_handle_t pool, size_t bytes,            \
                     const ur_exp_async_usm_alloc_properties_t *properties, uint32_t event_count, \
                     const ur_event_handle_t *events, void **pointer, ur_event_handle_t *event) { \
        return allocate_on(ENQUEUE(ENQUEUE_USM_##kind##_ALLOC_EXP, queue, false),                 \
                           FALX_MEMORY_##kind, pool, bytes, properties, pointer);                 \
    }
ALLOCATE(urEnqueueUSMDeviceAllocExp, DEVICE)
ALLOCATE(urEnqueueUSMSharedAllocExp, SHARED)
ALLOCATE(urEnqueueUSMHostAllocExp, HOST)

ur_result_t urEnqueueUSMFreeExp(ur_queue_handle_t queue, ur_usm_pool_handle_t pool, void *pointer,
                                EVENTS) {
    (void)pool;
    HANDLES(queue);
    POINTERS(pointer);
    REQUIRE(!falx_queue_is_recording(queue->queue, NULL), UNSUPPORTED_FEATURE);
    REQUIRE(falx_pointer_base(queue->context->context, pointer, NULL, NULL) == pointer,
            INVALID_MEM_OBJECT);
    TRY(submit(ENQUEUE(ENQUEUE_USM_FREE_EXP, queue, false), &(command){MARKER}));
    return urUSMFree(queue->context, pointer);
}
