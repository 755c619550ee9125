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

static json_t *describe_features(falx_features features) {
    static const struct {
        falx_features bit;
        const char *name;
    } known[] = {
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
        {FALX_FEATURE_SUBNORMALS, "subnormals"},
        {FALX_FEATURE_HOST_ATOMICS, "host_atomics"},
        {FALX_FEATURE_ORDINARY_MEMORY, "ordinary_memory"},
    };
    json_t *names = json_array();
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (features & known[i].bit) json_array_append_new(names, json_string(known[i].name));
    return names;
}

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
    SET("features", describe_features(info->features));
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

static void print_scalar(const json_t *value) {
    if (json_is_string(value)) printf(" %s", json_string_value(value));
    else printf(" %lld", json_integer_value(value));
}

static void print_properties(json_t *device) {
    const char *key;
    json_t *value;
    json_object_foreach(device, key, value) {
        if (strcmp(key, "id") == 0 || strcmp(key, "name") == 0) continue;
        printf("    %-21s", key);
        if (!json_is_array(value)) print_scalar(value);
        for (size_t i = 0; i < json_array_size(value); i++) print_scalar(json_array_get(value, i));
        putchar('\n');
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
