/* Copies and fills, between any of pointers, stand-ins and ordinary memory. OpenCL has no strided
 * copy for pointers, so each row is a command. */
#include "backends/opencl/internal.h"

/* A fill that the driver cannot do starts from up to this much on the host, and then doubles. */
#define SEED_BYTES (16 * KIB)

static size_t offset_in(const region *whole, const char *address) {
    return (size_t)(address - whole->start);
}

bool opencl_copy_pointers(const opencl_stream *stream, char *to, const char *from, size_t bytes,
                          cl_event *done, falx_error **err) {
    const opencl_platform *platform = platform_of(stream->context);
    cl_command_queue queue = stream->handle;
    if (platform->model == MODEL_USM)
        return CL_IN(platform->calls, err, clEnqueueMemcpyINTEL, queue, CL_FALSE, to, from, bytes,
                     0, NULL, done);
    if (platform->model != MODEL_BUFFERS)
        return CL(err, clEnqueueSVMMemcpy, queue, CL_FALSE, to, from, bytes, 0, NULL, done);
    return CL(err, clFinish, queue) && memcpy(to, from, bytes);
}

/* Unless both are stand-ins, a stand-in's other side must be memory that the host can reach. */
static bool copy_directly(const opencl_stream *stream, char *to, const char *from, size_t bytes,
                          falx_error **err) {
    region sink = stand_in_find(stream->context->realm, to);
    region source = stand_in_find(stream->context->realm, from);
    cl_command_queue queue = stream->handle;
    if (sink.buffer && source.buffer)
        return CL(err, clEnqueueCopyBuffer, queue, source.buffer, sink.buffer,
                  offset_in(&source, from), offset_in(&sink, to), bytes, 0, NULL, NULL);
    if (sink.buffer)
        return CL(err, clEnqueueWriteBuffer, queue, sink.buffer, CL_FALSE, offset_in(&sink, to),
                  bytes, from, 0, NULL, NULL);
    if (source.buffer)
        return CL(err, clEnqueueReadBuffer, queue, source.buffer, CL_FALSE,
                  offset_in(&source, from), bytes, to, 0, NULL, NULL);
    return opencl_copy_pointers(stream, to, from, bytes, NULL, err);
}

static void CL_CALLBACK free_scratch(cl_event event, cl_int status, void *scratch) {
    (void)event, (void)status;
    free(scratch);
}

/* Frees host memory once the commands enqueued so far are done with it. Late in an exit there is no
 * telling, and it stays. */
static void free_later(const opencl_stream *stream, void *scratch) {
    cl_event done = NULL;
    if (!CL(NULL, clEnqueueMarkerWithWaitList, stream->handle, 0, NULL, &done) ||
        !CL(NULL, clSetEventCallback, done, CL_COMPLETE, free_scratch, scratch)) {
        if (CL_STATUS(opencl, clFinish, stream->handle) != STATUS_EXITING) free(scratch);
    }
    if (done) CL(NULL, clReleaseEvent, done);
}

/* NVIDIA's driver may read ordinary memory as soon as it is asked to, ahead of the queue's order.
 * That does no harm if whatever writes such memory has finished by the time it has been issued,
 * which falx can see to until the application has work of its own on a stream. */
static bool copy_in_order(const opencl_stream *stream, const copy_command *copy, falx_error **err) {
    realm *r = stream->context->realm;
    bool careful = stream->context->device->reads_ahead;
    bool writes = careful && !region_find(r, copy->to).bytes;
    bool reads = careful && (writes || r->has_outside_work) && !region_find(r, copy->from).bytes;
    if (reads && !CL(err, clFinish, stream->handle)) return false;
    for (size_t z = 0; z < copy->extent[2]; z++)
        for (size_t y = 0; y < copy->extent[1]; y++)
            if (!copy_directly(stream, copy->to + y * copy->to_pitch[0] + z * copy->to_pitch[1],
                               copy->from + y * copy->from_pitch[0] + z * copy->from_pitch[1],
                               copy->extent[0], err))
                return false;
    return !writes || CL(err, clFinish, stream->handle);
}

/* No command joins a cl_mem and a pointer to device memory. */
static bool needs_staging(realm *r, const copy_command *copy) {
    if (!r->stand_ins) return false;
    region sink = region_find(r, copy->to), source = region_find(r, copy->from);
    return sink.kind == FALX_MEMORY_DEVICE && source.kind == FALX_MEMORY_DEVICE &&
           !sink.buffer != !source.buffer;
}

bool opencl_copy(const opencl_stream *stream, const copy_command *copy, falx_error **err) {
    if (!needs_staging(stream->context->realm, copy)) return copy_in_order(stream, copy, err);
    const size_t dense[2] = {copy->extent[0], copy->extent[0] * copy->extent[1]};
    char *scratch = malloc(dense[1] * copy->extent[2]);
    if (!scratch) return fail_memory(err);
    copy_command out = *copy, in = *copy;
    in.from = out.to = scratch;
    memcpy(out.to_pitch, dense, sizeof dense);
    memcpy(in.from_pitch, dense, sizeof dense);
    bool ok = copy_in_order(stream, &out, err) && copy_in_order(stream, &in, err);
    free_later(stream, scratch);
    return ok;
}

/* ---- Fills ----------------------------------------------------------------------------------- */

static bool fill_by_copies(const opencl_stream *stream, const command *c, falx_error **err) {
    char *start = c->range.start;
    size_t bytes = c->range.bytes, period = c->payload_bytes;
    size_t done = MIN(bytes, SEED_BYTES / period * period);
    char *seed = malloc(done);
    if (!seed) return fail_memory(err);
    for (size_t i = 0; i < done; i += period) memcpy(seed + i, c->payload, period);
    bool ok = copy_in_order(stream, &(copy_command){start, seed, {done, 1, 1}}, err);
    free_later(stream, seed);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): see free_later */
    for (; ok && done < bytes; done *= 2)
        ok = copy_in_order(
            stream, &(copy_command){start + done, start, {MIN(done, bytes - done), 1, 1}}, err);
    return ok;
}

/* Drivers fill only their own memory, with aligned patterns whose size is a power of two. */
static bool fill_first_row(const opencl_stream *stream, const command *c, falx_error **err) {
    const opencl_platform *platform = platform_of(stream->context);
    cl_command_queue queue = stream->handle;
    char *start = c->range.start;
    size_t bytes = c->range.bytes, period = c->payload_bytes;
    region whole = stand_in_find(stream->context->realm, start);
    if (!is_power_of_two(period) || (uintptr_t)start % period || !(whole.buffer || c->range.kind))
        return fill_by_copies(stream, c, err);

    _Alignas(MAX_PATTERN_BYTES) char pattern[MAX_PATTERN_BYTES];
    memcpy(pattern, c->payload, period);
    if (whole.buffer)
        return CL(err, clEnqueueFillBuffer, queue, whole.buffer, pattern, period,
                  offset_in(&whole, start), bytes, 0, NULL, NULL);
    if (platform->model == MODEL_USM)
        return CL_IN(platform->calls, err, clEnqueueMemFillINTEL, queue, start, pattern, period,
                     bytes, 0, NULL, NULL);
    return CL(err, clEnqueueSVMMemFill, queue, start, pattern, period, bytes, 0, NULL, NULL);
}

bool opencl_fill(const opencl_stream *stream, const command *c, falx_error **err) {
    const range_command *range = &c->range;
    const size_t *pitch = range->pitch;
    /* The first row goes to the rest of its slice, and then to the other slices. */
    copy_command rows = {
        range->start + pitch[0], range->start, {range->bytes, range->rows - 1, 1}, {pitch[0]}};
    copy_command slices = {range->start + pitch[1],
                           range->start,
                           {range->bytes, range->rows, range->slices - 1},
                           {pitch[0], pitch[1]}};
    return fill_first_row(stream, c, err) &&
           (range->rows == 1 || copy_in_order(stream, &rows, err)) &&
           (range->slices == 1 || copy_in_order(stream, &slices, err));
}
