/* Yielding and wrapping a driver's own handles. A wrap starts as one that falx does not destroy,
 * and is adopted only when nothing can fail any more. */
#include <falx/native.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/buffer/buffer.h"
#include "core/kernel.h"
#include "core/lease.h"
#include "core/task.h"

static bool check_backend(falx_backend wanted, const falx_device *device, falx_error **err) {
    const char *name = falx_backend_name(wanted);
    if (!name) return fail(err, FALX_INVALID, "there is no back end %u", wanted);
    if (device->info.backend != wanted)
        return fail(err, FALX_INVALID, "a %s handle is meant, but the device is %s", name,
                    device->id);
    return device->backend->interop ||
           fail(err, FALX_UNSUPPORTED, "%s has no native handles", device->id);
}

static uintptr_t yield(falx_backend wanted, const falx_device *device, native_kind kind,
                       void *native, falx_error **err) {
    return check_backend(wanted, device, err) ? device->backend->interop->handle_of(kind, native)
                                              : 0;
}

/* ---- Yielding -------------------------------------------------------------------------------- */

uintptr_t falx_native_platform(falx_backend id, falx_platform *platform, falx_error **err) {
    if (!object_check(platform, OBJECT_PLATFORM, err)) return 0;
    return yield(id, platform->roots[0], NATIVE_PLATFORM, platform->roots[0]->native, err);
}

uintptr_t falx_native_device(falx_backend id, falx_device *device, falx_error **err) {
    return object_check(device, OBJECT_DEVICE, err)
               ? yield(id, device, NATIVE_DEVICE, device->native, err)
               : 0;
}

uintptr_t falx_native_context(falx_backend id, falx_context *context, falx_device *device,
                              falx_error **err) {
    const place *p = place_open(context, device, err);
    return p ? yield(id, device, NATIVE_CONTEXT, p->native, err) : 0;
}

uintptr_t falx_native_program(falx_backend id, falx_program *program, falx_error **err) {
    native_module *module = program_module(program, err);
    return module ? yield(id, program_place(program)->device, NATIVE_MODULE, module, err) : 0;
}

uintptr_t falx_native_kernel(falx_backend id, falx_kernel *kernel, falx_error **err) {
    if (!object_check(kernel, OBJECT_KERNEL, err) || !check_backend(id, kernel->place->device, err))
        return 0;
    const function *f = kernel->function;
    return f ? yield(id, kernel->place->device, NATIVE_KERNEL, f->native, err)
             : fail(err, FALX_INVALID, "the kernel's program has open symbols");
}

uintptr_t falx_native_queue(falx_backend id, falx_queue *queue, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err) || !check_backend(id, queue->info.device, err))
        return 0;
    if (!queue->in_order)
        return fail(err, FALX_UNSUPPORTED, "only an in-order queue is one native stream");
    queue->exposed = true;
    if (!queue_await_passed(queue, err)) return 0;
    event_fence_newest(queue);
    return yield(id, queue->info.device, NATIVE_STREAM, queue->streams[0], err);
}

uintptr_t falx_native_event(falx_backend id, falx_event *event, falx_error **err) {
    if (!object_check(event, OBJECT_EVENT, err)) return 0;
    if (event->node || !event->queue->place)
        return fail(err, FALX_INVALID, "the event is of no command on a device");
    const falx_device *device = event->queue->info.device;
    if (!check_backend(id, device, err) || (!event->capture && !event_await_passed(event, err)))
        return 0;
    if (event->error) return fail_like(err, event->error);
    if (!event->fence && !event->stream)
        return fail(err, FALX_UNSUPPORTED, "the event is of work on the host");
    native_fence *fence = event_fence(event, err);
    return fence ? yield(id, device, NATIVE_FENCE, fence, err) : 0;
}

uintptr_t falx_native_buffer(falx_backend id, falx_queue *queue, const falx_access *access,
                             falx_error **err) {
    submission s;
    void *pointer = NULL;
    if (!submission_begin(&s, queue, FALX_NODE_EMPTY, NULL, err) ||
        !check_backend(id, queue->info.device, err))
        return 0;
    bool ok = submission_end(&s, submission_use(&s, access, false, &pointer, err), err);
    if (!ok || !queue_await_passed(queue, err)) return 0;
    const interop_ops *ops = queue->place->backend->interop;
    return ops->expose ? ops->expose(queue->place->native, pointer, err) : (uintptr_t)pointer;
}

/* ---- Finding --------------------------------------------------------------------------------- */

/* The first visible device that has this handle, or whose platform has. */
static falx_device *find_device(falx_backend id, native_kind kind, uintptr_t handle,
                                falx_error **err) {
    if (!falx_backend_probe(id, err)) return NULL;
    for (const falx_platform *p = backend_platforms(id); p; p = p->next) {
        for (size_t i = 0; p->default_context && i < p->default_context->device_count; i++) {
            falx_device *device = p->default_context->devices[i];
            if (!check_backend(id, device, err)) return NULL;
            if (yield(id, device, kind, device->native, err) == handle) return device;
        }
    }
    error_format(err, FALX_INVALID, "no visible %s %s has that handle", falx_backend_name(id),
                 kind == NATIVE_DEVICE ? "device" : "platform");
    return NULL;
}

falx_platform *falx_native_find_platform(falx_backend id, uintptr_t handle, falx_error **err) {
    const falx_device *device = find_device(id, NATIVE_PLATFORM, handle, err);
    return device ? device->info.platform : NULL;
}

falx_device *falx_native_find_device(falx_backend id, uintptr_t handle, falx_error **err) {
    return find_device(id, NATIVE_DEVICE, handle, err);
}

falx_kernel *falx_native_find_kernel(falx_backend id, falx_program *program, uintptr_t handle,
                                     falx_error **err) {
    if (!falx_native_program(id, program, err)) return NULL;
    size_t count = falx_program_kernels(program, NULL, 0, err);
    falx_kernel **kernels = calloc(count + 1, sizeof(falx_kernel *));
    if (!kernels) return fail_memory(err), NULL;
    falx_program_kernels(program, kernels, count, err);
    size_t i = 0;
    while (i < count && falx_native_kernel(id, kernels[i], NULL) != handle) i++;
    falx_kernel *found = kernels[i];
    free(kernels);
    if (!found) error_format(err, FALX_INVALID, "the function is not one of the program's");
    return found;
}

/* ---- Wrapping -------------------------------------------------------------------------------- */

typedef struct wrapping {
    falx_wrap_desc desc;
    native_kind kind;
    place *place;
    const interop_ops *ops;
    void *native;
} wrapping;

static bool read_wrap(wrapping *w, const falx_wrap_desc *desc, falx_error **err) {
    if (!call_allowed(err) || !(desc = desc_read(desc, &w->desc, sizeof w->desc, err)) ||
        !object_check(desc->device, OBJECT_DEVICE, err) ||
        !check_backend(desc->backend, desc->device, err))
        return false;
    w->desc = *desc;
    w->ops = desc->device->backend->interop;
    return desc->destroyer == FALX_APPLICATION_DESTROYS ||
           desc->destroyer == FALX_LIBRARY_DESTROYS ||
           fail(err, FALX_INVALID,
                "say who destroys the handle: FALX_APPLICATION_DESTROYS or FALX_LIBRARY_DESTROYS");
}

static bool begin_wrap(wrapping *w, const falx_wrap_desc *desc, native_kind kind,
                       falx_error **err) {
    w->kind = kind;
    return read_wrap(w, desc, err) &&
           (w->place = place_open(w->desc.context, w->desc.device, err)) &&
           (w->native = w->ops->wrap(kind, w->place->native, w->desc.handle, err));
}

static void end_wrap(const wrapping *w, object *made) {
    made->kept = w->desc.destroyer == FALX_APPLICATION_DESTROYS;
    made->leases = 1;
    if (!made->kept) w->ops->adopt(w->kind, w->native);
}

static falx_context *context_for(const wrapping *w, falx_error **err) {
    const falx_wrap_desc *d = &w->desc;
    if (!list_check(d->others, d->other_count, "others", err)) return NULL;
    if (d->other_count && !w->ops->extend)
        return fail(err, FALX_INVALID, "a context of %s has no other device", d->device->id), NULL;
    for (size_t i = 0; i < d->other_count; i++)
        if (!object_check(d->others[i], OBJECT_DEVICE, err)) return NULL;
    falx_device **all = calloc(d->other_count + 1, sizeof(falx_device *));
    if (!all) return fail_memory(err), NULL;
    all[0] = d->device;
    for (size_t i = 0; i < d->other_count; i++) all[i + 1] = d->others[i];
    falx_context *context = falx_context_create(
        FALX_DESC(falx_context_desc, .devices = all, .device_count = d->other_count + 1), err);
    free(all);
    return context;
}

falx_context *falx_native_wrap_context(const falx_wrap_desc *desc, falx_error **err) {
    wrapping w = {.kind = NATIVE_CONTEXT};
    falx_context *context = read_wrap(&w, desc, err) ? context_for(&w, err) : NULL;
    if (!context) return NULL;
    w.native = w.ops->wrap(NATIVE_CONTEXT, w.desc.device->native, w.desc.handle, err);
    if (!w.native || !place_add(context, w.desc.device, w.native, err))
        return context_drop(context), NULL;
    context->wrapped = w.native;
    end_wrap(&w, &context->header);
    return context;
}

falx_queue *falx_native_wrap_queue(const falx_wrap_desc *desc, falx_error **err) {
    wrapping w;
    if (!begin_wrap(&w, desc, NATIVE_STREAM, err)) return NULL;
    if (!flags_check(w.desc.queue_flags, FALX_QUEUE_PROFILING, err))
        return w.place->backend->streams->destroy(w.native), NULL;
    falx_queue *queue =
        queue_new(w.place, FALX_DESC(falx_queue_desc, .flags = w.desc.queue_flags), w.native, err);
    if (!queue) return NULL;
    end_wrap(&w, &queue->header);
    lease_extend(NULL, w.place->context);
    return queue;
}

falx_event *falx_native_wrap_event(const falx_wrap_desc *desc, falx_error **err) {
    wrapping w;
    if (!begin_wrap(&w, desc, NATIVE_FENCE, err)) return NULL;
    falx_queue *queue = queue_mover(w.place, err);
    falx_event *event = queue ? event_create(queue, err) : NULL;
    queue_drop(queue);
    if (!event) return w.place->backend->streams->release(w.native), NULL;

    /* On a stream that is none of falx's, at a point that no timeline reaches. */
    event->stream = (native_stream *)event;
    event->number = UINT64_MAX;
    event->fence = w.native;
    event_pass_unseen(event);
    event_publish(event);
    end_wrap(&w, &event->header);
    return event;
}

falx_program *falx_native_wrap_program(const falx_wrap_desc *desc, falx_error **err) {
    wrapping w;
    falx_program *program =
        begin_wrap(&w, desc, NATIVE_MODULE, err) ? program_wrap(w.place, w.native, err) : NULL;
    if (program) end_wrap(&w, (object *)program);
    return program;
}

/* Makes `ready` the buffer's first writer, by way of a command, so that the buffer does not hold
 * it. */
static bool gate_buffer(falx_buffer *buffer, place *p, falx_event *ready, falx_error **err) {
    falx_queue *queue = queue_mover(p, err);
    submission s;
    void *pointer = NULL;
    bool ok = queue &&
              submission_begin(&s, queue, FALX_NODE_EMPTY, FALX_SYNC(FALX_AFTER(ready)), err) &&
              (!s.follows_recording || fail(err, FALX_INVALID, "the event was recorded"));
    ok = ok && submission_end(&s,
                              submission_use(&s, &(falx_access){buffer, FALX_WRITE, 0, FALX_TO_END},
                                             false, &pointer, err),
                              err);
    queue_drop(queue);
    return ok;
}

falx_buffer *falx_native_wrap_buffer(const falx_wrap_desc *desc, falx_error **err) {
    wrapping w;
    size_t bytes = 0;
    if (!read_wrap(&w, desc, err) || !(w.place = place_open(w.desc.context, w.desc.device, err)))
        return NULL;
    void *memory = (void *)w.desc.handle;
    if (falx_pointer_kind(NULL, memory, NULL) != FALX_MEMORY_UNKNOWN)
        return fail(err, FALX_INVALID, "%p is unified memory of falx's, not a driver's allocation",
                    memory),
               NULL;
    void *enclosure = NULL;
    bool known =
        w.ops->enclose
            ? (enclosure = w.ops->enclose(w.place->native, w.desc.handle, &bytes, err)) != NULL
            : w.ops->measure(w.place->native, memory, &bytes, err);
    body *b = known ? body_new(bytes, FIRST_DEVICE_COPY, err) : NULL;
    view *v = b ? view_new(b, w.place, err) : NULL;
    if (v) {
        v->base = enclosure ? enclosure : memory;
        if (enclosure) v->ownership = FROM_DRIVER;
        view_add(b, v);
    } else if (enclosure) {
        w.place->backend->devices->deallocate(w.place->native, FALX_MEMORY_DEVICE, enclosure,
                                              bytes);
    }
    if (!v || (w.desc.ready && !gate_buffer(&b->whole, w.place, w.desc.ready, err)))
        return falx_buffer_release(b ? &b->whole : NULL, NULL), NULL;
    b->written = false;
    if (w.desc.destroyer == FALX_APPLICATION_DESTROYS) b->kept = v;
    else if (enclosure) w.ops->adopt(NATIVE_MEMORY, memory);
    else v->ownership = FROM_DRIVER;
    return &b->whole;
}
