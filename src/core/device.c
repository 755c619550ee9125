/* Finding devices. A back end is opened when a selector first needs it, and stays open. */
#include "core/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "core/context.h"

#define SELECTOR_VARIABLE "ONEAPI_DEVICE_SELECTOR"

typedef struct source {
    const char *name;
    const backend *ops;
    bool tried;
    falx_error *absence;
    falx_platform platform;
    falx_device **roots;
    size_t root_count;
} source;

static source sources[FALX_BACKEND_COUNT] = {
    [FALX_BACKEND_CPU] = {"native_cpu", &cpu_backend},
    [FALX_BACKEND_CUDA] = {"cuda", &cuda_backend},
};

static lock discovery; /* guards `sources` and `environment` */
static selector *environment;

/* A walk over the tree of devices that collects those which two selectors admit. */
typedef struct search {
    const selector *wanted;
    uint32_t depth;
    falx_device **found;
    size_t count;
    falx_error *error;
} search;

falx_device *device_new(const backend *ops, const found_device *found, falx_error **err) {
    falx_device *device = calloc(1, sizeof *device);
    if (!device) return fail_memory(err), NULL;
    device->header = (object){OBJECT_DEVICE, .permanent = true};
    device->backend = ops;
    device->native = found->native;
    device->target = found->target;
    device->info = found->info;
    device->info.id = device->id;
    return device;
}

bool device_within(const falx_device *device, const falx_device *whole) {
    while (device && device != whole) device = device->info.parent;
    return device != NULL;
}

static void collect(search *s, falx_device *device) {
    falx_device **grown = reallocarray(s->found, s->count + 1, sizeof(falx_device *));
    if (!grown) {
        (void)fail_memory(&s->error);
        return;
    }
    s->found = grown;
    s->found[s->count++] = device;
}

/* The caller's selector sees what the environment shows, and may also name parts of that. */
static void visit(search *s, falx_device *device, device_path path, bool parent_visible) {
    bool visible = selector_admits(environment, &path, false);
    if ((visible || parent_visible) && selector_admits(s->wanted, &path, visible))
        collect(s, device);
    if (path.depth >= s->depth) return;
    uint32_t *index = &path.index[path.depth++];
    for (falx_device *part; (part = device_domain_part(device, *index, &s->error)); ++*index)
        visit(s, part, path, visible || parent_visible);
}

static void search_source(search *s, const source *from) {
    s->depth = MAX(selector_depth(environment, from->name), selector_depth(s->wanted, from->name));
    for (uint32_t i = 0; i < from->root_count; i++)
        visit(s, from->roots[i], (device_path){from->name, from->roots[i]->info.type, 1, {i}},
              false);
}

static bool adopt_devices(source *into, const found_platform *found, falx_error **err) {
    into->platform = (falx_platform){{OBJECT_PLATFORM, .permanent = true}, found->info};
    into->platform.info.backend = (falx_backend)(into - sources);
    into->roots = calloc(found->device_count, sizeof(falx_device *));
    if (!into->roots) return fail_memory(err);
    for (size_t i = 0; i < found->device_count; i++) {
        falx_device *device = device_new(into->ops, &found->devices[i], err);
        if (!device) return false;
        snprintf(device->id, sizeof device->id, "%s:%zu", into->name, i);
        device->info.platform = &into->platform;
        device->info.backend = into->platform.info.backend;
        into->roots[into->root_count++] = device;
    }
    return true;
}

static bool make_default_context(source *of, falx_error **err) {
    selector *all = selector_parse(NULL, err);
    if (!all) return false;
    search s = {.wanted = all};
    search_source(&s, of);
    if (!s.count)
        error_format(&s.error, FALX_NOT_FOUND, SELECTOR_VARIABLE " admits none of its devices");
    falx_context *context = s.error ? NULL : context_new(s.found, s.count, &s.error);
    if (context) context->header.permanent = true;
    of->platform.default_context = context;
    free(s.found);
    free(all);
    return error_move(err, s.error);
}

/* True if the source has a visible device; `absence` says why not. */
static bool open_source(source *from) {
    if (from->tried) return !from->absence;
    from->tried = true;
    falx_error **err = &from->absence;
    if (!selector_depth(environment, from->name))
        return fail(err, FALX_NOT_FOUND, SELECTOR_VARIABLE " leaves it out");
    const found_platform *found = from->ops->devices->discover(err);
    return found && adopt_devices(from, found, err) && make_default_context(from, err);
}

/* On success the caller holds `discovery`. */
static bool begin_discovery(falx_error **err) {
    if (!call_allowed(err)) return false;
    process_begin();
    lock_acquire(&discovery);
    if (!environment) environment = selector_parse(getenv(SELECTOR_VARIABLE), err);
    if (environment) return true;
    lock_release(&discovery);
    return fail_while(err, SELECTOR_VARIABLE);
}

/* The caller frees `found`. `absent`, if given, gets a source that the selector wanted in vain. */
static search find_devices(const char *text, const source **absent, falx_error **err) {
    search s = {0};
    selector *wanted = call_allowed(err) ? selector_parse(text, err) : NULL;
    if (wanted && begin_discovery(err)) {
        s.wanted = wanted;
        for (source *from = sources; from < sources + COUNT_OF(sources); from++) {
            if (!selector_depth(wanted, from->name)) continue;
            if (open_source(from)) search_source(&s, from);
            else if (absent) *absent = from;
        }
        lock_release(&discovery);
    }
    free(wanted);
    if (!error_move(err, s.error)) s.count = 0;
    return s;
}

const char *falx_backend_name(falx_backend id) {
    return id < COUNT_OF(sources) ? sources[id].name : NULL;
}

bool falx_backend_probe(falx_backend id, falx_error **err) {
    if (id >= COUNT_OF(sources)) return fail(err, FALX_INVALID, "there is no back end %u", id);
    if (!begin_discovery(err)) return false;
    bool present = open_source(&sources[id]);
    lock_release(&discovery);
    return present || fail_like(err, sources[id].absence);
}

const falx_platform *backend_platform(falx_backend id) { return &sources[id].platform; }

size_t falx_platform_list(falx_platform **platforms, size_t capacity, falx_error **err) {
    if (!list_check(platforms, capacity, "platforms", err) || !begin_discovery(err)) return 0;
    size_t count = 0;
    for (source *from = sources; from < sources + COUNT_OF(sources); from++)
        if (open_source(from) && count++ < capacity) platforms[count - 1] = &from->platform;
    lock_release(&discovery);
    return count;
}

size_t falx_device_list(const char *text, falx_device **devices, size_t capacity,
                        falx_error **err) {
    if (!list_check(devices, capacity, "devices", err)) return 0;
    search s = find_devices(text, NULL, err);
    for (size_t i = 0; i < MIN(s.count, capacity); i++) devices[i] = s.found[i];
    free(s.found);
    return s.count;
}

falx_device *falx_device_open(const char *text, falx_error **err) {
    const source *absent = NULL;
    search s = find_devices(text, &absent, err);
    falx_device *best = s.count ? s.found[0] : NULL;
    for (size_t i = s.count; i-- > 0;)
        if (s.found[i]->info.type == FALX_DEVICE_GPU) best = s.found[i];
    free(s.found);
    if (best || failed(err)) return best;

    if (!text) text = "*:*";
    if (absent)
        error_format(err, FALX_NOT_FOUND, "no device matches \"%s\"; %s is absent: %s", text,
                     absent->name, falx_error_message(absent->absence));
    else error_format(err, FALX_NOT_FOUND, "no device matches \"%s\"", text);
    return NULL;
}

falx_device *falx_device_retain(falx_device *device) {
    return object_retain(device, OBJECT_DEVICE);
}

void falx_device_release(falx_device *device) { object_release(device, OBJECT_DEVICE); }

const falx_platform_info *falx_platform_describe(falx_platform *platform, falx_error **err) {
    return object_check(platform, OBJECT_PLATFORM, err) ? &platform->info : NULL;
}

const falx_device_info *falx_device_describe(falx_device *device, falx_error **err) {
    return object_check(device, OBJECT_DEVICE, err) ? &device->info : NULL;
}
