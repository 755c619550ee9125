/* Fences, which are pooled CUDA events, and their times.
 *
 * The driver tells only the time between two events, as a float of milliseconds, which after an
 * hour is good to a quarter of a millisecond. So a fence is measured against the nearest anchor: a
 * fence whose time is settled. One that is far from every anchor becomes an anchor itself.
 *
 * A new anchor within reach of an old one takes its time from it, so that the scale has no jump
 * that could reorder neighbours or distort the time between them. The two clocks drift apart, and
 * the anchor makes up for that by running slightly fast or slow. Only an anchor out of reach, which
 * has no neighbours to disagree with, takes its time straight from the host's clock.
 */
#include <math.h>
#include <stdlib.h>

#include "backends/cuda/internal.h"

enum { MAX_IDLE_FENCES = 4096, PROBE_TRIES = 4 };

#define ANCHOR_SPACING_NS 1e9 /* at which a float still resolves 61 ns */
#define ANCHOR_REACH_NS 4e9   /* and here 244 ns */
#define MAX_SLEW 5e-4         /* as much as NTP may slew the host's clock */
#define PROBE_PATIENCE_NS 5000000

static void fence_destroy(cuda_fence *fence) {
    if (fence->origin != ORIGIN_KEPT && context_enter(fence->context, NULL))
        context_leave(CU(NULL, cuEventDestroy_v2, fence->event));
    free(fence);
}

static cuda_fence *fence_take(cuda_context *context, bool timed, falx_error **err) {
    lock_acquire(&context->idle_lock);
    cuda_fence *fence = context->idle[timed];
    if (fence) {
        context->idle[timed] = fence->next;
        context->idle_count--;
    }
    lock_release(&context->idle_lock);
    if (fence) return fence;

    fence = malloc(sizeof *fence);
    if (!fence) return fail_memory(err), NULL;
    *fence = (cuda_fence){.context = context, .timed = timed};
    if (CU(err, cuEventCreate, &fence->event, timed ? 0 : CU_EVENT_DISABLE_TIMING)) return fence;
    free(fence);
    return NULL;
}

cuda_fence *fence_mark(cuda_context *context, CUstream stream, bool timed, falx_error **err) {
    cuda_fence *fence = fence_take(context, timed, err);
    if (!fence) return NULL;
    atomic_store_explicit(&fence->references, 1, memory_order_relaxed);
    if (timed) fence->marked_ns = clock_now();
    if (CU(err, cuEventRecord, fence->event, stream)) return fence;
    fence_destroy(fence);
    return NULL;
}

/* An event may be recorded again before it is reached: each wait keeps its own record. */
void fence_release(cuda_fence *fence) {
    if (fence->timed && atomic_fetch_sub(&fence->references, 1) > 1) return;
    cuda_context *context = fence->context;
    lock_acquire(&context->idle_lock);
    bool keep = fence->origin == ORIGIN_OWN && context->idle_count < MAX_IDLE_FENCES;
    if (keep) {
        fence->next = context->idle[fence->timed];
        context->idle[fence->timed] = fence;
        context->idle_count++;
    }
    lock_release(&context->idle_lock);
    if (!keep) fence_destroy(fence);
}

void fences_close(cuda_context *context) {
    timeline *line = &context->timeline;
    for (size_t i = 0; i < COUNT_OF(line->anchors); i++)
        if (line->anchors[i].fence) fence_release(line->anchors[i].fence);
    if (line->stream && context_enter(context, NULL))
        context_leave(CU(NULL, cuStreamDestroy_v2, line->stream));
    for (size_t i = 0; i < COUNT_OF(context->idle); i++)
        for (cuda_fence *fence = context->idle[i], *next; fence; fence = next) {
            next = fence->next;
            fence_destroy(fence);
        }
}

/* ---- Times ----------------------------------------------------------------------------------- */

static bool elapsed(const cuda_fence *from, const cuda_fence *to, double *ns, falx_error **err) {
    float ms = 0;
    bool ok = CU(err, cuEventElapsedTime, &ms, from->event, to->event);
    *ns = 1e6 * ms;
    return ok;
}

/* The driver may queue the probe behind another stream's work, which may be waiting for us. */
static bool reached_promptly(const cuda_fence *probe) {
    while (driver.cuEventQuery(probe->event) == CUDA_ERROR_NOT_READY)
        if (clock_now() - probe->marked_ns > PROBE_PATIENCE_NS) return false;
    return true;
}

/* Finds a fence's time by the host's clock, from the quickest of a few round trips to the device.
 * Leaves *ns as it is if the device is too busy to answer. */
static bool measure(const cuda_fence *fence, uint64_t *ns, falx_error **err) {
    timeline *line = &fence->context->timeline;
    if (!line->stream && !CU(err, cuStreamCreate, &line->stream, CU_STREAM_NON_BLOCKING))
        return false;
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < PROBE_TRIES; i++) {
        cuda_fence *probe = fence_mark(fence->context, line->stream, true, err);
        if (!probe) return false;
        bool reached = reached_promptly(probe);
        uint64_t trip = clock_now() - probe->marked_ns;
        double age = 0;
        bool ok = !reached || elapsed(fence, probe, &age, err);
        if (ok && reached && trip < quickest) {
            quickest = trip;
            *ns = probe->marked_ns + trip / 2 - (uint64_t)llround(age);
        }
        fence_release(probe);
        if (!ok) return false;
    }
    return true;
}

static bool settle(timeline *line, cuda_fence *fence, uint64_t *ns, falx_error **err) {
    const size_t count = COUNT_OF(line->anchors);
    double distance = INFINITY;
    *ns = fence->marked_ns;
    for (size_t i = 0; i < count && distance > ANCHOR_SPACING_NS / 2; i++) {
        const anchor *near = &line->anchors[(line->newest + count - i) % count];
        double since = 0;
        if (!near->fence) break;
        if (!elapsed(near->fence, fence, &since, err)) return false;
        if (fabs(since) >= distance) continue;
        distance = fabs(since);
        *ns = near->ns + (uint64_t)llround(since * near->rate);
    }
    if (distance <= ANCHOR_SPACING_NS) return true;

    uint64_t measured = *ns;
    if (!measure(fence, &measured, err)) return false;
    if (distance > ANCHOR_REACH_NS) *ns = measured;
    double slew = (double)(int64_t)(measured - *ns) / ANCHOR_REACH_NS;

    line->newest = (line->newest + 1) % count;
    anchor *slot = &line->anchors[line->newest];
    if (slot->fence) fence_release(slot->fence);
    atomic_fetch_add(&fence->references, 1);
    *slot = (anchor){fence, *ns, 1 + fmax(-MAX_SLEW, fmin(slew, MAX_SLEW))};
    return true;
}

bool fence_time(cuda_fence *fence, uint64_t *ns, falx_error **err) {
    timeline *line = &fence->context->timeline;
    lock_acquire(&line->lock);
    bool ok = settle(line, fence, ns, err);
    lock_release(&line->lock);
    return ok;
}
