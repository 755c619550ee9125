#include "core/selector.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/util.h"

#define ANY_INDEX UINT32_MAX
#define TYPE_FPGA UINT32_MAX /* parses, and matches nothing */

/* One device of one filter. */
typedef struct term {
    bool discards;
    device_path path; /* with a null back end, a zero type and ANY_INDEX for "any" */
} term;

struct selector {
    size_t count;
    term terms[];
};

static const term every_root = {.path = {.depth = 1, .index = {ANY_INDEX}}};

/* The parsers return null, or what is wrong. */

static const char *parse_backend(const char *text, device_path *path) {
    static const char *const names[] = {"native_cpu", "cuda", "level_zero",
                                        "opencl",     "hip",  "offload"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(text, names[i]) == 0) path->backend = names[i];
    if (path->backend || strcmp(text, "*") == 0) return NULL;
    return "the back end must be native_cpu, cuda, level_zero, opencl, hip, offload or *";
}

static const char *parse_device(char *text, device_path *path) {
    if (strcasecmp(text, "cpu") == 0) path->type = FALX_DEVICE_CPU;
    if (strcasecmp(text, "gpu") == 0) path->type = FALX_DEVICE_GPU;
    if (strcasecmp(text, "fpga") == 0) path->type = TYPE_FPGA;
    if (path->type) return NULL;

    path->depth = 0;
    for (char *part; (part = strsep(&text, "."));) {
        if (path->depth == MAX_PATH_DEPTH) return "a path has at most three parts";
        uint32_t index = ANY_INDEX;
        if (strcmp(part, "*") != 0) {
            char *end = part;
            unsigned long number = isdigit((unsigned char)*part) ? strtoul(part, &end, 10) : 0;
            if (end == part || *end)
                return "a device must be cpu, gpu, fpga, or a path such as 0, * or 0.1";
            if (path->depth && path->index[path->depth - 1] == ANY_INDEX)
                return "only * may follow * in a path";
            index = (uint32_t)MIN(number, ANY_INDEX - 1);
        }
        path->index[path->depth++] = index;
    }
    return NULL;
}

static const char *parse_filter(char *text, selector *s) {
    term common = every_root;
    common.discards = *text == '!';
    if (!common.discards && s->count && s->terms[s->count - 1].discards)
        return "it accepts devices after a filter that discards some";

    text += common.discards;
    const char *backend = strsep(&text, ":");
    if (!text) return "expected BACKEND:DEVICE, such as cuda:0 or *:gpu";
    if (strchr(text, ':')) return "it has a second colon";
    const char *fault = parse_backend(backend, &common.path);
    for (char *device; !fault && (device = strsep(&text, ","));) {
        s->terms[s->count] = common;
        fault = parse_device(device, &s->terms[s->count++].path);
    }
    return fault;
}

selector *selector_parse(const char *text, falx_error **err) {
    if (!text || !*text) text = "*:*";
    size_t most = 2; /* the first term, and an implied one */
    for (const char *c = text; *c; c++) most += *c == ',' || *c == ';';

    selector *s = calloc(1, sizeof *s + most * sizeof(term));
    char *copy = strdup(text);
    bool ok = (s && copy) || fail_memory(err);
    if (ok && *text == '!') s->terms[s->count++] = every_root;
    for (char *rest = copy, *filter; ok && (filter = strsep(&rest, ";"));) {
        int length = (int)strlen(filter);
        const char *fault = parse_filter(filter, s);
        if (fault)
            ok = fail(err, FALX_INVALID, "bad device filter \"%.*s\": %s", length,
                      text + (filter - copy), fault);
    }
    free(copy);
    if (ok) return s;
    free(s);
    return NULL;
}

static bool names_backend(const term *t, const char *backend) {
    return !t->path.backend || strcmp(t->path.backend, backend) == 0;
}

static bool names_any_root(const term *t) {
    return t->path.depth == 1 && t->path.index[0] == ANY_INDEX;
}

static bool matches(const term *t, const device_path *path, bool as_root) {
    if (!names_backend(t, path->backend)) return false;
    if (t->path.type && t->path.type != path->type) return false;
    if (as_root && names_any_root(t)) return true;
    if (t->path.depth != path->depth) return false;
    for (uint32_t i = 0; i < path->depth; i++)
        if (t->path.index[i] != ANY_INDEX && t->path.index[i] != path->index[i]) return false;
    return true;
}

bool selector_admits(const selector *s, const device_path *path, bool as_root) {
    bool admitted = false;
    for (const term *t = s->terms; t < s->terms + s->count; t++)
        if (matches(t, path, as_root)) admitted = !t->discards;
    return admitted;
}

uint32_t selector_depth(const selector *s, const char *backend) {
    /* Most back ends have devices of one type only, which spares opening them for the other. */
    falx_device_type only = 0;
    if (strcmp(backend, "native_cpu") == 0) only = FALX_DEVICE_CPU;
    if (strcmp(backend, "cuda") == 0 || strcmp(backend, "level_zero") == 0) only = FALX_DEVICE_GPU;

    uint32_t depth = 0;
    for (const term *t = s->terms; t < s->terms + s->count; t++) {
        if (!names_backend(t, backend) || (only && t->path.type && t->path.type != only)) continue;
        if (!t->discards) depth = MAX(depth, t->path.depth);
        else if (depth == 1 && names_any_root(t) && (only || !t->path.type)) depth = 0;
    }
    return depth;
}
