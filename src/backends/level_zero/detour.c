/* Copies and fills on the memory of a device that the stream's own cannot reach. Each side is done
 * by a device that can, and a copy goes through the host. */
#include <stdlib.h>

#include "backends/level_zero/internal.h"

static bool find_stranger(const zero_context *context, const void *pointer, zero_device **stranger,
                          falx_error **err) {
    ze_memory_type_t type;
    if (!memory_describe(context, pointer, &type, stranger, err)) return false;
    if (*stranger && device_reaches(context->device, *stranger)) *stranger = NULL;
    return true;
}

bool detour_find(const zero_context *context, const command *c, detour *way, falx_error **err) {
    *way = (detour){0};
    if (!context->device->root->has_strangers) return true;
    if (c->kind == COMMAND_FILL) return find_stranger(context, c->range.start, &way->writer, err);
    return c->kind != COMMAND_COPY || (find_stranger(context, c->copy.from, &way->reader, err) &&
                                       find_stranger(context, c->copy.to, &way->writer, err));
}

static bool run_on(const zero_context *context, zero_device *device, const command *c,
                   falx_error **err) {
    zero_context there = {context->session, device ? device : context->device};
    native_stream *stream = zero_stream_ops.create((native_context *)&there, err);
    if (!stream) return false;
    bool ok = list_append(&((zero_stream *)stream)->list, c, err);
    ok = zero_stream_ops.drain(stream, ok ? err : NULL) && ok;
    zero_stream_ops.destroy(stream);
    return ok;
}

bool detour_run(const zero_context *context, const command *c, detour way, falx_error **err) {
    if (c->kind == COMMAND_FILL) return run_on(context, way.writer, c, err);
    const size_t *extent = c->copy.extent;
    const size_t dense[2] = {extent[0], extent[0] * extent[1]};
    command out = *c, in = *c;
    char *staging = malloc(dense[1] * extent[2]);
    if (!staging) return fail_memory(err);
    in.copy.from = out.copy.to = staging;
    memcpy(out.copy.to_pitch, dense, sizeof dense);
    memcpy(in.copy.from_pitch, dense, sizeof dense);
    bool ok = run_on(context, way.reader, &out, err) && run_on(context, way.writer, &in, err);
    free(staging);
    return ok;
}
