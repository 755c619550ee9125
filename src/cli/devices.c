/* falx devices. The JSON is made first, and the text is a view of it. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const char help[] =
    "Usage: falx devices [-v] [--json]\n"
    "\n"
    "Lists the visible devices, one to a line. Each line starts with the device's id, which\n"
    "ONEAPI_DEVICE_SELECTOR accepts. Standard error says why a back end has no device.\n"
    "\n"
    "  -v, --verbose  show every property\n"
    "      --json     print an array of one object per device, with every property";

typedef struct bit_name {
    uint64_t bit;
    const char *name;
} bit_name;

static const bit_name features[] = {
    {FALX_FEATURE_FP16, "fp16"},
    {FALX_FEATURE_FP64, "fp64"},
    {FALX_FEATURE_ATOMIC64, "atomic64"},
    {FALX_FEATURE_DEVICE_MEMORY, "device_memory"},
    {FALX_FEATURE_HOST_MEMORY, "host_memory"},
    {FALX_FEATURE_SHARED_MEMORY, "shared_memory"},
    {FALX_FEATURE_INTEGRATED, "integrated"},
    {FALX_FEATURE_ERROR_CORRECTION, "error_correction"},
    {FALX_FEATURE_NATIVE_RECORDING, "native_recording"},
    {FALX_FEATURE_IPC_MEMORY, "ipc_memory"},
    {FALX_FEATURE_IPC_SIGNALS, "ipc_signals"},
    {FALX_FEATURE_SPIRV, "spirv"},
    {FALX_FEATURE_VARIABLES, "variables"},
    {FALX_FEATURE_HOST_ATOMICS, "host_atomics"},
    {FALX_FEATURE_ORDINARY_MEMORY, "ordinary_memory"},
    {0},
};

static const bit_name float_flags[] = {
    {FALX_FLOAT_SUBNORMALS, "subnormals"},
    {FALX_FLOAT_INF_NAN, "inf_nan"},
    {FALX_FLOAT_ROUND_TO_NEAREST, "round_to_nearest"},
    {FALX_FLOAT_ROUND_TO_ZERO, "round_to_zero"},
    {FALX_FLOAT_ROUND_TO_INF, "round_to_inf"},
    {FALX_FLOAT_FMA, "fma"},
    {FALX_FLOAT_EXACT_DIVIDE_SQRT, "exact_divide_sqrt"},
    {FALX_FLOAT_SOFTWARE, "software"},
    {0},
};

static json_t *describe_bits(uint64_t bits, const bit_name *known) {
    json_t *names = json_array();
    for (; known->name; known++)
        if (bits & known->bit) json_array_append_new(names, json_string(known->name));
    return names;
}

static json_t *describe_arithmetic(const falx_arithmetic *all) {
    static const char *const names[] = {[FALX_TYPE_I8] = "i8",   [FALX_TYPE_I16] = "i16",
                                        [FALX_TYPE_I32] = "i32", [FALX_TYPE_I64] = "i64",
                                        [FALX_TYPE_F16] = "f16", [FALX_TYPE_F32] = "f32",
                                        [FALX_TYPE_F64] = "f64"};
    json_t *types = json_object();
    for (falx_type type = FALX_TYPE_I8; type <= FALX_TYPE_F64; type++)
        if (all[type].native_width)
            json_object_set_new(
                types, names[type],
                json_pack("{si si so}", "preferred_width", (int)all[type].preferred_width,
                          "native_width", (int)all[type].native_width, "flags",
                          describe_bits(all[type].flags, float_flags)));
    return types;
}

static json_t *describe_atomics(const falx_atomics *atomics) {
    static const char *const orders[] = {[FALX_ORDER_RELAXED] = "relaxed",
                                         [FALX_ORDER_ACQ_REL] = "acq_rel",
                                         [FALX_ORDER_SEQ_CST] = "seq_cst"};
    static const char *const scopes[] = {[FALX_SCOPE_WORK_GROUP] = "work_group",
                                         [FALX_SCOPE_DEVICE] = "device",
                                         [FALX_SCOPE_SYSTEM] = "system"};
    return json_pack("{ss ss ss ss}", "order", orders[atomics->order], "scope",
                     scopes[atomics->scope], "fence_order", orders[atomics->fence_order],
                     "fence_scope", scopes[atomics->fence_scope]);
}

static const char *const domains[] = {
    "none", [FALX_DOMAIN_NUMA] = "numa", [FALX_DOMAIN_L3_CACHE] = "l3_cache",
    [FALX_DOMAIN_L2_CACHE] = "l2_cache", [FALX_DOMAIN_L1_CACHE] = "l1_cache"};

static json_t *describe(const falx_device_info *info) {
    json_t *device = json_object();
    const uint32_t *extent = info->max_group_extent;
    int failed = 0;
#define SET(key, value) failed |= json_object_set_new(device, key, value)
#define TEXT(field) SET(#field, json_string(info->field))
#define NUMBER(field) SET(#field, json_integer((json_int_t)info->field))
    TEXT(id);
    TEXT(name);
    SET("type", json_string(info->type == FALX_DEVICE_GPU ? "gpu" : "cpu"));
    SET("backend", json_string(falx_backend_name(info->backend)));
    TEXT(vendor);
    NUMBER(vendor_id);
    NUMBER(device_id);
    TEXT(driver_version);
    TEXT(architecture);
    SET("features", describe_bits(info->features, features));
    NUMBER(compute_units);
    NUMBER(clock_mhz);
    NUMBER(sub_group_size);
    NUMBER(other_sub_group_sizes);
    NUMBER(max_group_size);
    SET("max_group_extent", json_pack("[iii]", (int)extent[0], (int)extent[1], (int)extent[2]));
    NUMBER(max_argument_bytes);
    NUMBER(base_alignment);
    NUMBER(cache_line_bytes);
    NUMBER(cache_bytes);
    NUMBER(local_memory_bytes);
    NUMBER(global_memory_bytes);
    NUMBER(max_allocation_bytes);
    NUMBER(timer_resolution_ns);
    SET("arithmetic", describe_arithmetic(info->arithmetic));
    SET("atomics", describe_atomics(&info->atomics));
    if (info->parent) {
        SET("parent", json_string(falx_device_describe(info->parent, NULL)->id));
        NUMBER(first_unit);
        SET("domain", json_string(domains[info->domain]));
    }
    if (!failed) return device;
    json_decref(device);
    return NULL;
}

static json_t *describe_all(falx_error **err) {
    size_t count = falx_device_list(NULL, NULL, 0, err);
    falx_device **devices = calloc(count + 1, sizeof(falx_device *));
    json_t *list = json_array();
    bool whole = devices && list;
    if (whole) count = falx_device_list(NULL, devices, count, err);
    for (size_t i = 0; whole && i < count; i++) {
        const falx_device_info *info = falx_device_describe(devices[i], err);
        whole = info && json_array_append_new(list, describe(info)) == 0;
    }
    if (!whole) falx_error_set(err, FALX_NO_MEMORY, "cannot describe the devices");
    free(devices);
    return list;
}

/* An object's keys are words among its values. */
static void print_words(json_t *value) {
    const char *key;
    json_t *member;
    if (json_is_string(value)) printf(" %s", json_string_value(value));
    if (json_is_integer(value)) printf(" %lld", json_integer_value(value));
    for (size_t i = 0; i < json_array_size(value); i++) print_words(json_array_get(value, i));
    json_object_foreach(value, key, member) {
        if (json_is_array(member) && !json_array_size(member)) continue;
        printf(" %s", key);
        print_words(member);
    }
}

static void print_line(const char *key, json_t *value) {
    printf("    %-21s", key);
    print_words(value);
    putchar('\n');
}

/* Each type of the arithmetic has a line of its own. */
static void print_properties(json_t *object) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (strcmp(key, "arithmetic") == 0) print_properties(value);
        else if (strcmp(key, "id") != 0 && strcmp(key, "name") != 0) print_line(key, value);
    }
}

static void print_device(json_t *device, bool verbose) {
    json_int_t units = json_integer_value(json_object_get(device, "compute_units"));
    json_int_t bytes = json_integer_value(json_object_get(device, "global_memory_bytes"));
    printf("%-13s %s (%s, %lld compute unit%s, %.1f GiB)\n",
           json_string_value(json_object_get(device, "id")),
           json_string_value(json_object_get(device, "name")),
           json_string_value(json_object_get(device, "architecture")), units, units == 1 ? "" : "s",
           (double)bytes / (1 << 30));
    if (verbose) print_properties(device);
}

static void explain_absent_backends(void) {
    fflush(stdout);
    for (falx_backend backend = 0; backend < FALX_BACKEND_COUNT; backend++) {
        falx_error *why = NULL;
        if (!falx_backend_probe(backend, &why))
            fprintf(stderr, "falx: no %s device: %s\n", falx_backend_name(backend),
                    falx_error_message(why));
        falx_error_free(why);
    }
}

int command_devices(int argc, char **argv) {
    static const struct option options[] = {
        {"verbose", no_argument, NULL, 'v'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bool verbose = false, json = false;
    for (int option; (option = cli_option(argc, argv, "vh", options)) != -1;) {
        switch (option) {
        case 'v': verbose = true; break;
        case 'j': json = true; break;
        case 'h': puts(help); return EXIT_SUCCESS;
        default: return EXIT_USAGE;
        }
    }
    if (optind < argc) return cli_usage(argv[0], "unexpected argument '%s'", argv[optind]);

    falx_error *err = NULL;
    json_t *devices = describe_all(&err);
    if (!err && json) {
        json_dumpf(devices, stdout, JSON_INDENT(2));
        putchar('\n');
    } else if (!err) {
        for (size_t i = 0; i < json_array_size(devices); i++)
            print_device(json_array_get(devices, i), verbose);
    }
    json_decref(devices);
    if (!err) explain_absent_backends();
    return cli_report(err);
}
