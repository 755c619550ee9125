/* Finding devices. A back end is opened when a selector first needs it, and stays open. */
#include "core/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/setting.h"
#include "base/util.h"
#include "core/heap.h"

#define SELECTOR_VARIABLE "ONEAPI_DEVICE_SELECTOR"

typedef struct source {
    const char *name;
    const backend *ops;
    int preference; /* of its GPUs as the default device: the highest wins */
    bool tried;
    falx_error *absence;
    const found_platform *found;
    falx_platform *platforms;
} source;

static source sources[FALX_BACKEND_COUNT] = {
    [FALX_BACKEND_CPU] = {"native_cpu", &cpu_backend},
    [FALX_BACKEND_CUDA] = {"cuda", &cuda_backend, 2},
    [FALX_BACKEND_LEVEL_ZERO] = {"level_zero", &level_zero_backend, 3},
    [FALX_BACKEND_OPENCL] = {"opencl", &opencl_backend, 1},
};

static lock discovery; /* guards `sources` and `environment` */
static selector *environment;

/* A walk over the tree of devices that collects those which two selectors admit. */
typedef struct search {
    const selector *wanted;
    uint32_t depth;
    ARRAY_OF(falx_device *) found;
    falx_error *error;
} search;

/* A driver's own compiler has its say in discovery. falx's gives every device the same. */
static void describe_own_language(falx_device_info *info) {
    for (falx_type type = FALX_TYPE_F16; type <= FALX_TYPE_F64; type++)
        info->arithmetic[type].flags = FALX_FLOAT_SUBNORMALS | FALX_FLOAT_INF_NAN |
                                       FALX_FLOAT_ROUND_TO_NEAREST | FALX_FLOAT_FMA;
    info->arithmetic[FALX_TYPE_F32].flags |= FALX_FLOAT_EXACT_DIVIDE_SQRT;
    info->atomics = FULL_ATOMICS;
}

static void settle_arithmetic(falx_device_info *info) {
    for (falx_type type = FALX_TYPE_I8; type <= FALX_TYPE_F64; type++) {
        falx_arithmetic *a = &info->arithmetic[type];
        a->preferred_width = MAX(a->preferred_width, 1);
        a->native_width = MAX(a->native_width, 1);
    }
    if (!(info->features & FALX_FEATURE_FP16))
        info->arithmetic[FALX_TYPE_F16] = (falx_arithmetic){0};
    if (!(info->features & FALX_FEATURE_FP64))
        info->arithmetic[FALX_TYPE_F64] = (falx_arithmetic){0};
}

void device_init(falx_device *device, const backend *ops, const found_device *found) {
    *device = (falx_device){{OBJECT_DEVICE, .permanent = true}};
    device->backend = ops;
    device->native = found->native;
    device->target = found->target;
    device->info = found->info;
    device->info.id = device->id;
    if (!target_takes_source(found->target)) device->info.features |= FALX_FEATURE_SPIRV;
    if (found->target.kind == TARGET_DRIVER)
        device->info.max_allocation_bytes = heap_largest(found->info.max_allocation_bytes);
    else describe_own_language(&device->info);
    settle_arithmetic(&device->info);
    if (!found->hides_variables) device->info.features |= FALX_FEATURE_VARIABLES;
}

bool device_within(const falx_device *device, const falx_device *whole) {
    while (device && device != whole) device = device->info.parent;
    return device != NULL;
}

/* The caller's selector sees what the environment shows, and may also name parts of that. */
static void visit(search *s, falx_device *device, device_path path, bool parent_visible) {
    bool visible = selector_admits(environment, &path, false);
    if ((visible || parent_visible) && selector_admits(s->wanted, &path, visible))
        (void)array_append(&s->found, &s->error, device);
    if (path.depth >= s->depth) return;
    uint32_t *index = &path.index[path.depth++];
    for (falx_device *part; (part = device_domain_part(device, *index, &s->error)); ++*index)
        visit(s, part, path, visible || parent_visible);
}

static void search_platform(search *s, const falx_platform *platform) {
    const char *name = sources[platform->info.backend].name;
    s->depth = MAX(selector_depth(environment, name), selector_depth(s->wanted, name));
    for (uint32_t i = 0; i < platform->root_count; i++) {
        falx_device *root = platform->roots[i];
        visit(s, root, (device_path){name, root->info.type, 1, {platform->first_index + i}}, false);
    }
}

/* This and adopt_platforms go on from where memory last ran out. */
static bool adopt_devices(falx_platform *platform, const found_platform *found, falx_error **err) {
    const source *from = &sources[platform->info.backend];
    if (!platform->roots && !(platform->roots = calloc(found->device_count, sizeof(falx_device *))))
        return fail_memory(err);
    for (uint32_t i = platform->root_count; i < found->device_count; i++) {
        falx_device *device = malloc(sizeof *device);
        if (!device) return fail_memory(err);
        device_init(device, from->ops, &found->devices[i]);
        snprintf(device->id, sizeof device->id, "%s:%u", from->name, platform->first_index + i);
        device->info.platform = platform;
        device->info.backend = platform->info.backend;
        platform->roots[platform->root_count++] = device;
    }
    return true;
}

static bool make_default_context(falx_platform *platform, falx_error **err) {
    selector *all = selector_parse(NULL, err);
    if (!all) return false;
    search s = {.wanted = all};
    search_platform(&s, platform);
    if (s.found.count && !s.error &&
        (platform->default_context = context_new(s.found.at, s.found.count, &s.error)))
        platform->default_context->header.permanent = true;
    free(s.found.at);
    free(all);
    return error_move(err, s.error);
}

static bool adopt_platforms(source *into, falx_error **err) {
    bool visible = false;
    uint32_t devices = 0;
    falx_platform **end = &into->platforms;
    for (const found_platform *found = into->found; found; found = found->next) {
        falx_platform *platform = *end;
        if (!platform) {
            if (!(platform = *end = malloc(sizeof *platform))) return fail_memory(err);
            *platform = (falx_platform){
                {OBJECT_PLATFORM, .permanent = true}, found->info, .first_index = devices};
            platform->info.backend = (falx_backend)(into - sources);
        }
        if (!adopt_devices(platform, found, err) ||
            (!platform->default_context && !make_default_context(platform, err)))
            return false;
        devices += platform->root_count;
        visible |= platform->default_context != NULL;
        end = &platform->next;
    }
    return visible || fail(err, FALX_NOT_FOUND, SELECTOR_VARIABLE " admits none of its devices");
}

/* True if the source has a visible device; `absence` says why not. Running out of memory says
 * nothing about a back end and may have hidden some of its devices, so that is an error instead,
 * and the next call looks again. */
static bool open_source(source *from, falx_error **err) {
    if (from->tried) return !from->absence;
    unsigned shortages = shortage_count();
    const found_platform *found = from->found;
    if (!selector_depth(environment, from->name))
        error_format(&from->absence, FALX_NOT_FOUND, SELECTOR_VARIABLE " leaves it out");
    else if (!found) found = from->ops->devices->discover(&from->absence);
    if (found && shortage_count() == shortages) {
        from->found = found;
        adopt_platforms(from, &from->absence);
    }
    from->tried = shortage_count() == shortages;
    if (from->tried) return !from->absence;
    falx_error_free(from->absence);
    from->absence = NULL;
    return fail_memory(err);
}

/* On success the caller holds `discovery`. */
static bool begin_discovery(falx_error **err) {
    if (!call_allowed(err)) return false;
    if (!process_begin()) return fail_memory(err);
    lock_acquire(&discovery);
    if (!environment) environment = selector_parse(setting_text(SELECTOR_VARIABLE), err);
    if (environment) return true;
    lock_release(&discovery);
    return fail_while(err, SELECTOR_VARIABLE);
}

bool falx_device_set_visible(const char *filter, falx_error **err) {
    selector *visible = call_allowed(err) ? selector_parse(filter, err) : NULL;
    if (!visible) return false;
    if (!process_begin()) return free(visible), fail_memory(err);
    lock_acquire(&discovery);
    bool in_time = !environment;
    if (in_time) environment = visible;
    else free(visible);
    lock_release(&discovery);
    return in_time || fail(err, FALX_INVALID, "the visible devices have been chosen already");
}

static int preference_of(const falx_device *device) {
    if (device->info.type == FALX_DEVICE_GPU) return sources[device->info.backend].preference;
    return device->info.type == FALX_DEVICE_CPU ? 0 : -1;
}

static falx_device *best_found(const search *s) {
    falx_device *best = NULL;
    for (size_t i = 0; i < s->found.count; i++)
        if (!best || preference_of(s->found.at[i]) > preference_of(best)) best = s->found.at[i];
    return best;
}

/* Only a GPU could be better, and some drivers take tens of milliseconds and megabytes to load. */
static bool may_surpass(const source *from, const falx_device *best) {
    const device_ops *ops = from->ops->devices;
    return preference_of(best) <= from->preference && (!ops->may_have_gpu || ops->may_have_gpu());
}

/* The caller frees `found`. With `absent`, only the best device is wanted, so a driver that cannot
 * have it stays closed; `absent` gets a source that the selector wanted in vain. */
static search find_devices(const char *filter, const source **absent, falx_error **err) {
    search s = {0};
    selector *wanted = call_allowed(err) ? selector_parse(filter, err) : NULL;
    if (wanted && begin_discovery(err)) {
        s.wanted = wanted;
        for (source *from = sources; from < sources + COUNT_OF(sources); from++) {
            const falx_device *best = absent ? best_found(&s) : NULL;
            if (!selector_depth(wanted, from->name) || (best && !may_surpass(from, best))) continue;
            bool present = open_source(from, &s.error);
            /* A back end that is broken says more than one that is not there. */
            if (from->absence && absent &&
                (!*absent || falx_error_code((*absent)->absence) == FALX_NOT_FOUND))
                *absent = from;
            for (const falx_platform *p = present ? from->platforms : NULL; p; p = p->next)
                search_platform(&s, p);
        }
        lock_release(&discovery);
    }
    free(wanted);
    if (!error_move(err, s.error)) s.found.count = 0;
    return s;
}

const char *falx_backend_name(falx_backend id) {
    return id < COUNT_OF(sources) ? sources[id].name : NULL;
}

bool falx_backend_probe(falx_backend id, falx_error **err) {
    if (id >= COUNT_OF(sources)) return fail(err, FALX_INVALID, "there is no back end %u", id);
    if (!begin_discovery(err)) return false;
    bool present = open_source(&sources[id], err) || fail_like(err, sources[id].absence);
    lock_release(&discovery);
    return present;
}

falx_platform *backend_platforms(falx_backend id) { return sources[id].platforms; }

size_t falx_platform_list(falx_platform **platforms, size_t capacity, falx_error **err) {
    if (!list_check(platforms, capacity, "platforms", err) || !begin_discovery(err)) return 0;
    size_t count = 0;
    falx_error *error = NULL;
    for (source *from = sources; from < sources + COUNT_OF(sources); from++)
        for (falx_platform *p = open_source(from, &error) ? from->platforms : NULL; p; p = p->next)
            if (p->default_context && count++ < capacity) platforms[count - 1] = p;
    lock_release(&discovery);
    return error_move(err, error) ? count : 0;
}

size_t falx_device_list(const char *filter, falx_device **devices, size_t capacity,
                        falx_error **err) {
    if (!list_check(devices, capacity, "devices", err)) return 0;
    search s = find_devices(filter, NULL, err);
    for (size_t i = 0; i < MIN(s.found.count, capacity); i++) devices[i] = s.found.at[i];
    free(s.found.at);
    return s.found.count;
}

falx_device *falx_device_open(const char *filter, falx_error **err) {
    const source *absent = NULL;
    search s = find_devices(filter, &absent, err);
    falx_device *best = best_found(&s);
    free(s.found.at);
    /* A slip in a setting of the CPU's must not send its work quietly to an OpenCL driver. */
    if (best && best->info.type != FALX_DEVICE_GPU && absent == &sources[FALX_BACKEND_CPU] &&
        falx_error_code(absent->absence) == FALX_INVALID)
        best = NULL;
    if (best || failed(err)) return best;

    if (!filter) filter = "*:*";
    if (absent)
        error_format(err, FALX_NOT_FOUND, "no device matches \"%s\"; %s is absent: %s", filter,
                     absent->name, falx_error_message(absent->absence));
    else error_format(err, FALX_NOT_FOUND, "no device matches \"%s\"", filter);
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
