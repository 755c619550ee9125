/* Streams, and the commands and fences on them. */
#include <stdlib.h>

#include "backends/cuda/operation.h"

static native_stream *create(native_context *native, falx_error **err) {
    cuda_stream *stream = malloc(sizeof *stream);
    if (!stream) return fail_memory(err), NULL;
    *stream = (cuda_stream){.context = (cuda_context *)native};
    if (context_enter(stream->context, err) &&
        context_leave(CU(err, cuStreamCreate, &stream->handle, CU_STREAM_NON_BLOCKING)))
        return (native_stream *)stream;
    free(stream);
    return NULL;
}

static void destroy(native_stream *native) {
    cuda_stream *stream = (cuda_stream *)native;
    launchers_forget_stream(stream);
    if (stream->origin != ORIGIN_KEPT && context_enter(stream->context, NULL))
        context_leave(CU(NULL, cuStreamDestroy_v2, stream->handle));
    free(stream);
}

/* ---- Commands -------------------------------------------------------------------------------- */

typedef struct stream_sink {
    sink base;
    const cuda_stream *stream;
    const cuda_module *module; /* of the kernel, if that may have a launcher */
} stream_sink;

static bool submit_set(const CUDA_MEMSET_NODE_PARAMS *set, CUstream stream, falx_error **err) {
    switch (set->elementSize) {
    case 1: return CU(err, cuMemsetD8Async, set->dst, (uint8_t)set->value, set->width, stream);
    case 2: return CU(err, cuMemsetD16Async, set->dst, (uint16_t)set->value, set->width, stream);
    default: return CU(err, cuMemsetD32Async, set->dst, set->value, set->width, stream);
    }
}

static bool submit_kernel(const stream_sink *to, const operation *op, falx_error **err) {
    const CUDA_KERNEL_NODE_PARAMS *k = &op->kernel;
    CUresult result;
    if (to->module && launcher_launch(to->stream, to->module, op, &result))
        return driver_check(err, "cuGraphLaunch", result);
    return CU(err, cuLaunchKernel, k->func, k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX,
              k->blockDimY, k->blockDimZ, k->sharedMemBytes, to->stream->handle, NULL, k->extra);
}

static bool submit(sink *to, const operation *op, falx_error **err) {
    CUstream stream = ((stream_sink *)to)->stream->handle;
    const CUDA_MEMCPY3D *box = &op->copy;
    switch (op->kind) {
    case OPERATION_KERNEL: return submit_kernel((stream_sink *)to, op, err);
    case OPERATION_COPY:
        if (box->Height > 1 || box->Depth > 1) return CU(err, cuMemcpy3DAsync_v2, box, stream);
        return CU(err, cuMemcpyAsync, box->dstDevice, box->srcDevice, box->WidthInBytes, stream);
    case OPERATION_SET: return submit_set(&op->set, stream, err);
    case OPERATION_CALL: return CU(err, cuLaunchHostFunc, stream, op->call.fn, op->call.userData);
    default:
        if (is_capturing(stream))
            return fail(err, FALX_UNSUPPORTED, "CUDA cannot record a replay natively");
        return CU(err, cuGraphLaunch, op->graph->executable, stream);
    }
}

static bool issue_hint(const cuda_stream *stream, const command *cmd, falx_error **err) {
    const range_command *range = &cmd->range;
    if (range->kind != FALX_MEMORY_SHARED || is_capturing(stream->handle)) return true;
    CUdeviceptr start = device_address(range->start);
    CUmemLocation place = {CU_MEM_LOCATION_TYPE_DEVICE, stream->context->device->handle};
    if (cmd->kind == COMMAND_PREFETCH)
        return CU(err, cuMemPrefetchAsync_v2, start, range->bytes, place, 0, stream->handle);

    /* Advice takes effect at once, which only speed can tell from stream order. */
    if (range->advice == FALX_ADVICE_NONE)
        return CU(err, cuMemAdvise_v2, start, range->bytes, CU_MEM_ADVISE_UNSET_READ_MOSTLY,
                  place) &&
               CU(err, cuMemAdvise_v2, start, range->bytes, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
                  place);
    if (range->advice == FALX_ADVICE_PREFER_HOST)
        place = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    unsigned advice = range->advice == FALX_ADVICE_READ_MOSTLY
                          ? CU_MEM_ADVISE_SET_READ_MOSTLY
                          : CU_MEM_ADVISE_SET_PREFERRED_LOCATION;
    return CU(err, cuMemAdvise_v2, start, range->bytes, advice, place);
}

/* Ordinary memory may be read as soon as a copy is issued. That is in order as long as all that
 * writes such memory has finished by the time it has been issued itself. A kernel has not. */
static atomic_bool has_late_host_writes;

void expect_late_host_writes(void) { has_late_host_writes = true; }

static bool issue_in_order(const cuda_stream *stream, const command *cmd, falx_error **err) {
    if (cmd->kind == COMMAND_PREFETCH || cmd->kind == COMMAND_ADVISE)
        return issue_hint(stream, cmd, err);
    stream_sink to = {{stream->context, submit}, stream};
    if (cmd->kind == COMMAND_LAUNCH && stream->context->launchers.enabled)
        to.module = cmd->launch.function->module;
    host_part part = host_part_in(cmd);
    if (part == HOST_NO_PART) return translate(&to.base, cmd, err);

    /* A graph keeps order among its copies, whatever their memory. */
    if (is_capturing(stream->handle))
        return cmd->kind == COMMAND_COPY
                   ? translate(&to.base, cmd, err)
                   : fail(err, FALX_UNSUPPORTED, "CUDA cannot record a fill of ordinary memory");
    bool may_be_written = has_late_host_writes || stream->context->device->reaches_ordinary;
    if ((part == HOST_ALONE || (part == HOST_READ && may_be_written)) &&
        !CU(err, cuStreamSynchronize, stream->handle))
        return false;
    if (part == HOST_ALONE) return cpu_backend.executor->run(cmd, err);

    ring *staging = ring_take(stream->context, stream->handle, &cmd->copy);
    if (staging) return ring_copy(staging, &to.base, &cmd->copy, part, err);
    return translate(&to.base, cmd, err) &&
           (part == HOST_READ || CU(err, cuStreamSynchronize, stream->handle));
}

static bool issue(native_stream *native, const command *cmd, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    return context_enter(stream->context, err) && context_leave(issue_in_order(stream, cmd, err));
}

static bool drain(native_stream *native, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    return context_enter(stream->context, err) &&
           context_leave(CU(err, cuStreamSynchronize, stream->handle));
}

/* ---- Fences ---------------------------------------------------------------------------------- */

static native_fence *mark(native_stream *native, bool timed, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    if (!context_enter(stream->context, err)) return NULL;
    cuda_fence *fence = fence_mark(stream->context, stream->handle, timed, err);
    context_leave(true);
    return (native_fence *)fence;
}

static bool follow(native_stream *native, native_fence *fence, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    return context_enter(stream->context, err) &&
           context_leave(
               CU(err, cuStreamWaitEvent, stream->handle, ((cuda_fence *)fence)->event, 0));
}

static progress poll_fence(native_fence *native, falx_error **err) {
    const cuda_fence *fence = (cuda_fence *)native;
    if (!context_enter(fence->context, err)) return PROGRESS_FAILED;
    CUresult result = driver.cuEventQuery(fence->event);
    context_leave(true);
    if (result == CUDA_ERROR_NOT_READY) return PROGRESS_PENDING;
    return driver_check(err, "cuEventQuery", result) ? PROGRESS_DONE : PROGRESS_FAILED;
}

static bool await(native_fence *native, falx_error **err) {
    const cuda_fence *fence = (cuda_fence *)native;
    return context_enter(fence->context, err) &&
           context_leave(CU(err, cuEventSynchronize, fence->event));
}

static bool time_of(native_fence *native, uint64_t *ns, falx_error **err) {
    cuda_fence *fence = (cuda_fence *)native;
    return context_enter(fence->context, err) && context_leave(fence_time(fence, ns, err));
}

static void release(native_fence *fence) { fence_release((cuda_fence *)fence); }

const stream_ops cuda_stream_ops = {
    .create = create,
    .destroy = destroy,
    .issue = issue,
    .drain = drain,
    .mark = mark,
    .follow = follow,
    .poll = poll_fence,
    .await = await,
    .time = time_of,
    .release = release,
};
