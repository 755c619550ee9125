/* Fences are events from pools that grow to the most that were ever unfinished at once. One goes
 * back when its last reference does, by which time no stream can still signal it or wait for it.
 *
 * An ordinary event stays signaled from a graph's first run on, so a capture uses counter-based
 * ones, which need no reset. */
#include <stdlib.h>

#include "backends/level_zero/internal.h"

enum { POOL_EVENTS = 64 };

typedef struct fence_pool {
    struct fence_pool *next;
    ze_event_pool_handle_t handle;
    fence_kind kind;
    uint64_t *ticks; /* host memory, if its fences are timed */
    uint32_t count;
    zero_fence fences[POOL_EVENTS];
} fence_pool;

static void recycle(held *thing) {
    zero_fence *fence = (zero_fence *)thing;
    session *s = fence->session;
    lock_acquire(&s->fence_lock);
    fence->next = s->idle[fence->kind];
    s->idle[fence->kind] = fence;
    lock_release(&s->fence_lock);
}

static void pool_destroy(const session *s, fence_pool *pool) {
    for (uint32_t i = 0; i < pool->count; i++) ZE_RESULT(zeEventDestroy, pool->fences[i].event);
    ZE_RESULT(zeEventPoolDestroy, pool->handle);
    if (pool->ticks) ZE_RESULT(zeMemFree, s->handle, pool->ticks);
    free(pool);
}

static fence_pool *pool_with_room(session *s, fence_kind kind, falx_error **err) {
    fence_pool *pool = s->pools;
    while (pool && pool->kind != kind) pool = pool->next;
    if (pool && pool->count < POOL_EVENTS) return pool;

    if (!(pool = calloc(1, sizeof *pool))) return fail_memory(err), NULL;
    flags_desc counted = {{STYPE_COUNTER_POOL}, COUNTER_POOL_FLAG_IMMEDIATE};
    if (!ZE(err, zeEventPoolCreate, s->handle,
            ZE_DESC(event_pool, EVENT_POOL, kind == FENCE_CAPTURED ? &counted : NULL,
                    .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = POOL_EVENTS),
            0, NULL, &pool->handle))
        return free(pool), NULL;
    if (kind == FENCE_TIMED &&
        !ZE(err, zeMemAllocHost, s->handle, ZE_DESC(host_mem_alloc, HOST_MEM_ALLOC, NULL),
            POOL_EVENTS * sizeof *pool->ticks, sizeof *pool->ticks, (void **)&pool->ticks))
        return pool_destroy(s, pool), NULL;
    pool->kind = kind;
    pool->next = s->pools;
    return s->pools = pool;
}

static zero_fence *fence_create(session *s, fence_kind kind, falx_error **err) {
    fence_pool *pool = pool_with_room(s, kind, err);
    if (!pool) return NULL;
    zero_fence *fence = &pool->fences[pool->count];
    *fence = (zero_fence){{.destroy = recycle}, .session = s, .kind = kind};
    if (pool->ticks) fence->ticks = &pool->ticks[pool->count];
    if (!ZE(err, zeEventCreate, pool->handle,
            ZE_DESC(event, EVENT, NULL, .index = pool->count, .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                    .wait = ZE_EVENT_SCOPE_FLAG_HOST),
            &fence->event))
        return NULL;
    pool->count++;
    return fence;
}

zero_fence *fence_obtain(session *s, fence_kind kind, falx_error **err) {
    lock_acquire(&s->fence_lock);
    zero_fence *fence = s->idle[kind];
    if (fence) s->idle[kind] = fence->next;
    else fence = fence_create(s, kind, err);
    lock_release(&s->fence_lock);
    if (!fence) return NULL;
    if (fence->used && !ZE(err, zeEventHostReset, fence->event)) return recycle(&fence->held), NULL;
    fence->used = kind != FENCE_CAPTURED;
    fence->stream = NULL;
    atomic_store_explicit(&fence->reached, false, memory_order_relaxed);
    atomic_store_explicit(&fence->held.references, 1, memory_order_relaxed);
    return fence;
}

progress fence_poll(zero_fence *fence, falx_error **err) {
    ze_result_t result =
        fence->reached ? ZE_RESULT_SUCCESS : ZE_RESULT(zeEventQueryStatus, fence->event);
    if (result == ZE_RESULT_NOT_READY) return PROGRESS_PENDING;
    if (!result_check(err, "zeEventQueryStatus", result)) return PROGRESS_FAILED;
    fence->reached = true;
    return PROGRESS_DONE;
}

bool fence_await(zero_fence *fence, falx_error **err) {
    if (!fence->reached && !ZE(err, zeEventHostSynchronize, fence->event, UINT64_MAX)) return false;
    fence->reached = true;
    return true;
}

/* ---- The application's events ---------------------------------------------------------------- */

/* With the lock, or at the session's end. */
static void destroy_orphans(session *s, bool all) {
    for (zero_fence **link = &s->orphans, *fence; (fence = *link);) {
        if (!all && fence_poll(fence, NULL) == PROGRESS_PENDING) {
            link = &fence->next;
            continue;
        }
        *link = fence->next;
        ZE_RESULT(zeEventDestroy, fence->event);
        free(fence);
    }
}

/* One of the application's lists may have yet to signal it. */
static void unwrap(held *thing) {
    zero_fence *fence = (zero_fence *)thing;
    session *s = fence->session;
    if (fence->origin == HANDLE_KEPT) {
        free(fence);
        return;
    }
    lock_acquire(&s->fence_lock);
    fence->next = s->orphans;
    s->orphans = fence;
    destroy_orphans(s, false);
    lock_release(&s->fence_lock);
}

zero_fence *fence_around(session *s, ze_event_handle_t event, falx_error **err) {
    zero_fence *fence = malloc(sizeof *fence);
    if (!fence) return fail_memory(err), NULL;
    *fence = (zero_fence){{1, unwrap}, event, s, .origin = HANDLE_KEPT};
    return fence;
}

void fence_pools_close(session *s) {
    destroy_orphans(s, true);
    for (fence_pool *pool = s->pools, *next; pool; pool = next) {
        next = pool->next;
        pool_destroy(s, pool);
    }
}
