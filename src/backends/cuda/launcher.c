/* Launching a kernel through a graph of one node.
 *
 * The driver builds a kernel's descriptor anew for each launch, but keeps a graph's. To give that
 * graph new arguments and launch it takes less than half as long as a plain launch, and the kernel
 * starts sooner. To give it another kernel or grid takes about as long.
 *
 * So a launch that keeps coming with the same kernel and grid gets a graph, its *launcher*. Runs of
 * one graph wait for each other, so a launcher serves one stream. Nothing here waits or fails: a
 * launch that finds no launcher free is made plainly.
 */
#include "backends/cuda/operation.h"

enum {
    WAYS = 4, /* the places in the table that a launch may have */
    /* Making and destroying a graph takes as long as some 20 launches save. */
    WARM = 32,
    HOTTEST = 2 * WARM,
};

static digest shape_of(const cuda_stream *stream, const CUDA_KERNEL_NODE_PARAMS *k) {
    const uint64_t shape[] = {(uintptr_t)stream, (uintptr_t)k->func, k->gridDimX,
                              k->gridDimY,       k->gridDimZ,        k->blockDimX,
                              k->blockDimY,      k->blockDimZ,       k->sharedMemBytes};
    return digest_of(shape, sizeof shape);
}

/* Unlike a launch, making or destroying a graph would ruin a capture that another thread has begun
 * in the default mode. This opts out, and returns the mode to go back to. */
static unsigned swap_capture_mode(unsigned mode) {
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

static void clear(launcher *l) {
    if (l->source) {
        unsigned mode = swap_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
        if (l->executable) driver.cuGraphExecDestroy(l->executable);
        driver.cuGraphDestroy(l->source);
        swap_capture_mode(mode);
    }
    l->executable = NULL;
    l->source = NULL;
    l->heat = 0;
    l->shape = (digest){0};
    l->tag = 0;
    l->module = NULL;
}

/* The launcher for this shape, with its lock held, or null. Each miss cools one of the ways, and
 * takes its place if that leaves it cold. */
static launcher *take(cuda_context *context, const cuda_module *module, digest shape) {
    launcher *ways = &context->launchers[shape.high % (LAUNCHER_COUNT / WAYS) * WAYS];
    for (launcher *l = ways; l < ways + WAYS; l++) {
        if (l->tag != shape.low || !lock_try(&l->lock)) continue;
        if (digest_equal(l->shape, shape)) return l;
        lock_release(&l->lock);
    }
    launcher *l = ways;
    while (l < ways + WAYS && l->module) l++;
    if (l == ways + WAYS) l = &ways[context->launcher_misses++ % WAYS];
    if (!lock_try(&l->lock)) return NULL;
    if (l->heat && --l->heat) {
        lock_release(&l->lock);
        return NULL;
    }
    clear(l);
    l->shape = shape;
    l->tag = shape.low;
    l->module = module;
    return l;
}

static bool instantiate(launcher *l, const CUDA_KERNEL_NODE_PARAMS *kernel) {
    unsigned mode = swap_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    bool made = CU(NULL, cuGraphCreate, &l->source, 0) &&
                CU(NULL, cuGraphAddKernelNode_v2, &l->node, l->source, NULL, 0, kernel) &&
                CU(NULL, cuGraphInstantiateWithFlags, &l->executable, l->source, 0);
    swap_capture_mode(mode);
    return made;
}

/* False if the launcher cannot be made to stand for this launch. It then starts cold again. */
static bool prepare(launcher *l, const operation *op) {
    digest arguments = digest_of(op->parameters.data, op->parameters.bytes);
    bool ready = !l->executable ? instantiate(l, &op->kernel)
                                : digest_equal(arguments, l->arguments) ||
                                      CU(NULL, cuGraphExecKernelNodeSetParams_v2, l->executable,
                                         l->node, &op->kernel);
    l->arguments = arguments;
    if (!ready) clear(l);
    return ready;
}

bool launcher_launch(const cuda_stream *stream, const cuda_module *module, const operation *op,
                     CUresult *result) {
    launcher *l = take(stream->context, module, shape_of(stream, &op->kernel));
    if (!l) return false;
    if (l->heat < HOTTEST) l->heat++;
    bool launches =
        (l->executable || l->heat >= WARM) && !is_capturing(stream->handle) && prepare(l, op);
    if (launches) *result = driver.cuGraphLaunch(l->executable, stream->handle);
    lock_release(&l->lock);
    return launches;
}

void launchers_forget(cuda_context *context, const cuda_module *module) {
    for (launcher *l = context->launchers; l < context->launchers + LAUNCHER_COUNT; l++) {
        if (l->module != module) continue;
        lock_acquire(&l->lock);
        if (l->module == module) clear(l);
        lock_release(&l->lock);
    }
}
