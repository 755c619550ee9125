/* Launching a kernel through a graph of one node.
 *
 * The driver builds a kernel's descriptor anew for each launch, but keeps a graph's. To give that
 * graph new arguments and launch it takes less than half as long as a plain launch, and the kernel
 * starts sooner. To give it another kernel or grid takes about as long.
 *
 * So a launch that keeps coming with the same kernel and grid gets a graph, its *launcher*. Runs of
 * one graph wait for each other, so a launcher serves one stream. Making a graph can wait for every
 * running kernel, as loading a module can, so all are made with the context's first module. After
 * that nothing here waits or fails: a launch that finds no launcher free is made plainly.
 */
#include "backends/cuda/operation.h"

enum {
    WAYS = 4, /* the places in the table that a launch may have */
    WARM = 8,
    HOTTEST = 4 * WARM,
};

#define FOR_EACH_LAUNCHER(l, context)               \
    for (launcher * (l) = (context)->launchers.all; \
         (l) < (context)->launchers.all + LAUNCHER_COUNT; (l)++)

/* ---- Making and destroying ------------------------------------------------------------------- */

/* Unlike a launch, making or destroying a graph would ruin a capture that another thread has begun
 * in the default mode. This opts out, and returns the mode to go back to. */
static unsigned swap_capture_mode(unsigned mode) {
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

typedef struct launcher_sink {
    sink base;
    launcher_table *table;
    launcher *launcher;
} launcher_sink;

static bool add_node(sink *to, const operation *op, falx_error **err) {
    launcher_table *table = ((launcher_sink *)to)->table;
    return CU(err, cuGraphAddKernelNode_v2, &table->node, table->source, NULL, 0, &op->kernel);
}

static bool set_node(sink *to, const operation *op, falx_error **err) {
    const launcher_sink *s = (launcher_sink *)to;
    return CU(err, cuGraphExecKernelNodeSetParams_v2, s->launcher->executable, s->table->node,
              &op->kernel);
}

void launchers_open(cuda_context *context) {
    launcher_table *table = &context->launchers;
    if (!table->enabled || atomic_exchange(&table->opened, true)) return;
    unsigned mode = swap_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    bool ok = CU(NULL, cuGraphCreate, &table->source, 0) &&
              fill_nothing(&(launcher_sink){{context, add_node}, table}.base, NULL);
    FOR_EACH_LAUNCHER(l, context) {
        CUgraphExec made = NULL;
        ok = ok && CU(NULL, cuGraphInstantiateWithFlags, &made, table->source, 0);
        if (ok) l->executable = made;
    }
    swap_capture_mode(mode);
}

static void destroy(launcher *l) {
    unsigned mode = swap_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    driver.cuGraphExecDestroy(atomic_exchange(&l->executable, NULL));
    swap_capture_mode(mode);
}

void launchers_close(cuda_context *context) {
    FOR_EACH_LAUNCHER(l, context)
        if (l->executable) destroy(l);
    if (context->launchers.source) driver.cuGraphDestroy(context->launchers.source);
}

/* ---- Launching ------------------------------------------------------------------------------- */

static digest shape_of(const cuda_stream *stream, const CUDA_KERNEL_NODE_PARAMS *k) {
    const uint64_t shape[] = {(uintptr_t)stream, (uintptr_t)k->func, k->gridDimX,
                              k->gridDimY,       k->gridDimZ,        k->blockDimX,
                              k->blockDimY,      k->blockDimZ,       k->sharedMemBytes};
    return digest_of(shape, sizeof shape);
}

static void assign(launcher *l, digest shape) {
    l->shape = shape;
    l->tag = shape.low;
    l->heat = 0;
    l->is_set = false;
}

static bool may_serve(const launcher *l, const cuda_stream *stream) {
    const cuda_stream *user = l->user;
    return l->executable && (!user || user == stream);
}

/* The launcher for this shape, with its lock held, or null. Each miss cools one of the ways, and
 * takes its place if that leaves it cold. */
static launcher *take(const cuda_stream *stream, digest shape) {
    launcher_table *table = &stream->context->launchers;
    launcher *ways = &table->all[shape.high % (LAUNCHER_COUNT / WAYS) * WAYS];
    for (launcher *l = ways; l < ways + WAYS; l++) {
        if (l->tag != shape.low || !lock_try(&l->lock)) continue;
        if (digest_equal(l->shape, shape)) return l;
        lock_release(&l->lock);
    }
    launcher *l = ways;
    while (l < ways + WAYS && (l->tag || !may_serve(l, stream))) l++;
    if (l == ways + WAYS) l = &ways[table->misses++ % WAYS];
    if (!lock_try(&l->lock)) return NULL;
    if (!may_serve(l, stream) || (l->heat && --l->heat)) {
        lock_release(&l->lock);
        return NULL;
    }
    assign(l, shape);
    return l;
}

/* False if the launcher cannot be made to stand for this launch. It then starts cold again. */
static bool prepare(launcher *l, cuda_context *context, const cuda_module *module,
                    const operation *op) {
    digest arguments = digest_of(op->parameters.data, op->parameters.bytes);
    if (l->is_set && digest_equal(arguments, l->arguments)) return true;
    l->arguments = arguments;
    l->is_set = set_node(&(launcher_sink){{context}, &context->launchers, l}.base, op, NULL);
    if (!l->is_set) l->heat = 0;
    else if (l->module != module) l->module = module;
    return l->is_set;
}

bool launcher_launch(const cuda_stream *stream, const cuda_module *module, const operation *op,
                     CUresult *result) {
    launcher *l = take(stream, shape_of(stream, &op->kernel));
    if (!l) return false;
    if (l->heat < HOTTEST) l->heat++;
    bool launches = (l->is_set || l->heat >= WARM) && !is_capturing(stream->handle) &&
                    prepare(l, stream->context, module, op);
    if (launches) {
        if (!l->user) l->user = stream;
        *result = driver.cuGraphLaunch(l->executable, stream->handle);
    }
    lock_release(&l->lock);
    return launches;
}

/* ---- Letting go ------------------------------------------------------------------------------ */

void launchers_forget_stream(const cuda_stream *stream) {
    FOR_EACH_LAUNCHER(l, stream->context) {
        if (l->user != stream) continue;
        lock_acquire(&l->lock);
        if (l->user == stream) {
            assign(l, (digest){0});
            l->user = NULL;
        }
        lock_release(&l->lock);
    }
}

/* A launcher's last runs are of the kernel that it has, and so are over. */
void launchers_forget_module(const cuda_module *module) {
    cuda_context *context = module->context;
    FOR_EACH_LAUNCHER(l, context) {
        if (l->module != module) continue;
        lock_acquire(&l->lock);
        if (l->module == module) {
            if (!fill_nothing(&(launcher_sink){{context, set_node}, &context->launchers, l}.base,
                              NULL))
                destroy(l);
            assign(l, (digest){0});
            l->module = NULL;
            l->user = NULL;
        }
        lock_release(&l->lock);
    }
}
