#include "backends/level_zero/loader.h"

#include <dlfcn.h>
#include <level_zero/loader/ze_loader.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/library.h"
#include "base/util.h"

enum { OLDEST_MINOR = 2, IN_ORDER_MINOR = 7 };
#define UPGRADE_ADVICE "falx needs Level Zero 1.2"

loader_calls loader_table;
atomic_bool loader_is_ending;
static void *library;
static _Thread_local bool is_exiting;

/* Runs after the application's exit handlers, and before the destructors of a library that was
 * opened later. */
__attribute__((destructor)) static void note_exit(void) {
    is_exiting = true;
    loader_is_ending = true;
}

void loader_await_exit(void) {
    while (!is_exiting) pause();
}

/* ---- Errors ---------------------------------------------------------------------------------- */

#define ROW(name, code) {ZE_RESULT_ERROR_##name, code, "ZE_RESULT_ERROR_" #name}
static const struct {
    uint32_t result;
    falx_code code;
    const char *name;
} results[] = {
    ROW(DEVICE_LOST, FALX_RUNTIME),
    ROW(DEVICE_REQUIRES_RESET, FALX_RUNTIME),
    ROW(OUT_OF_HOST_MEMORY, FALX_NO_MEMORY),
    ROW(OUT_OF_DEVICE_MEMORY, FALX_NO_MEMORY),
    ROW(UNSUPPORTED_SIZE, FALX_NO_MEMORY),
    ROW(MODULE_BUILD_FAILURE, FALX_BUILD),
    ROW(MODULE_LINK_FAILURE, FALX_BUILD),
    ROW(INVALID_NATIVE_BINARY, FALX_BUILD),
    ROW(INSUFFICIENT_PERMISSIONS, FALX_PERMISSION),
    ROW(UNINITIALIZED, FALX_RUNTIME),
    ROW(UNSUPPORTED_VERSION, FALX_UNSUPPORTED),
    ROW(UNSUPPORTED_FEATURE, FALX_UNSUPPORTED),
    ROW(INVALID_GLOBAL_NAME, FALX_NOT_FOUND),
    ROW(INVALID_KERNEL_NAME, FALX_NOT_FOUND),
    ROW(INVALID_MODULE_UNLINKED, FALX_INVALID),
    ROW(INVALID_KERNEL_ARGUMENT_SIZE, FALX_INVALID),
    ROW(INVALID_GROUP_SIZE_DIMENSION, FALX_INVALID),
    ROW(INVALID_ARGUMENT, FALX_RUNTIME),
    ROW(DEVICE_IN_LOW_POWER_STATE, FALX_RUNTIME),
    ROW(NOT_AVAILABLE, FALX_RUNTIME),
    ROW(DEPENDENCY_UNAVAILABLE, FALX_UNSUPPORTED),
    ROW(UNSUPPORTED_ALIGNMENT, FALX_UNSUPPORTED),
    ROW(UNSUPPORTED_ENUMERATION, FALX_UNSUPPORTED),
    ROW(INVALID_GLOBAL_WIDTH_DIMENSION, FALX_INVALID),
    ROW(INVALID_KERNEL_ARGUMENT_INDEX, FALX_INVALID),
    ROW(INVALID_COMMAND_LIST_TYPE, FALX_INVALID),
    ROW(OVERLAPPING_REGIONS, FALX_INVALID),
    ROW(HANDLE_OBJECT_IN_USE, FALX_RUNTIME),
    ROW(INVALID_NULL_HANDLE, FALX_RUNTIME),
    ROW(INVALID_NULL_POINTER, FALX_RUNTIME),
    ROW(INVALID_SIZE, FALX_RUNTIME),
    ROW(INVALID_ENUMERATION, FALX_RUNTIME),
    ROW(INVALID_SYNCHRONIZATION_OBJECT, FALX_RUNTIME),
    ROW(UNKNOWN, FALX_RUNTIME),
    {RESULT_CAPTURE_UNSUPPORTED, FALX_UNSUPPORTED, "ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED"},
    {RESULT_CAPTURE_INVALIDATED, FALX_RUNTIME, "ZE_RESULT_ERROR_GRAPH_CAPTURE_INVALIDATED"},
    {RESULT_CAPTURE_MERGE_ATTEMPT, FALX_RUNTIME, "ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT"},
    {RESULT_UNJOINED_FORKS, FALX_RUNTIME, "ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS"},
};

void result_error(falx_error **err, const char *call, ze_result_t result) {
    size_t i = 0;
    while (i < COUNT_OF(results) && results[i].result != result) i++;
    if (i == COUNT_OF(results)) error_format(err, FALX_RUNTIME, "%s gave %#x", call, result);
    else error_format(err, results[i].code, "%s gave %s (%#x)", call, results[i].name, result);
}

/* ---- The loader ------------------------------------------------------------------------------ */

bool loader_open(falx_error **err) {
    static const struct {
        const char *name;
        void **slot;
    } functions[] = {
#define REQUIRED(name) {#name, (void **)&loader_table.name},
        LOADER_FUNCTIONS(REQUIRED)};

    exit_claim_process();
    /* Never closed: the drivers' threads and exit handlers outlive any use of them. */
    library = library_open("libze_loader.so.1", FALX_NOT_FOUND,
                           "the Level Zero loader is not installed", err);
    if (!library) return false;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!(*functions[i].slot = dlsym(library, functions[i].name)))
            return fail(err, FALX_UNSUPPORTED, "the Level Zero loader lacks %s; " UPGRADE_ADVICE,
                        functions[i].name);

    /* The first caller's flags hold for the whole process, so these exclude no driver. */
    ze_result_t result = ZE_RESULT(zeInit, 0);
    if (result == ZE_RESULT_ERROR_UNINITIALIZED)
        return fail(err, FALX_NOT_FOUND,
                    "the Level Zero loader finds no driver with a device: zeInit gave "
                    "ZE_RESULT_ERROR_UNINITIALIZED (%#x)",
                    result);
    return result_check(err, "zeInit", result);
}

/* ---- Newer calls ----------------------------------------------------------------------------- */

typedef struct extensions {
    ze_driver_extension_properties_t *at;
    uint32_t count;
} extensions;

static bool has(const extensions *list, const char *name) {
    for (uint32_t i = 0; i < list->count; i++)
        if (strcmp(list->at[i].name, name) == 0) return true;
    return false;
}

/* A loader with several drivers gives out handles of its own, which a driver's functions cannot
 * take. */
static bool passes_handles_through(ze_driver_handle_t driver) {
    ze_result_t (*translate)(zel_handle_type_t, void *, void **) = NULL;
    *(void **)&translate = dlsym(library, "zelLoaderTranslateHandle");
    void *own = NULL;
    return translate && translate(ZEL_HANDLE_DRIVER, driver, &own) == ZE_RESULT_SUCCESS &&
           own == driver;
}

static void find_functions(ze_driver_handle_t driver, const extensions *list, newer_calls *calls) {
    const struct {
        const char *name;
        void **slot;
        uint32_t minor;
        const char *extension;
    } functions[] = {
#define OPTIONAL(name, minor, extension, ...) {#name, (void **)&calls->name, minor, extension},
        NEWER_FUNCTIONS(OPTIONAL)};

    bool direct = passes_handles_through(driver);
    calls->captures = has(list, EXTENSION_CAPTURE) && has(list, EXTENSION_COUNTER_EVENTS);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        const char *extension = functions[i].extension;
        if (ZE_MINOR_VERSION(calls->version) < functions[i].minor ||
            (extension && !has(list, extension)))
            continue;
        void *address = dlsym(library, functions[i].name);
        if (address || (direct && ZE(NULL, zeDriverGetExtensionFunctionAddress, driver,
                                     functions[i].name, &address)))
            *functions[i].slot = address;
        if (!*functions[i].slot && extension && strcmp(extension, EXTENSION_CAPTURE) == 0)
            calls->captures = false;
    }
}

bool newer_resolve(ze_driver_handle_t driver, newer_calls *calls, falx_error **err) {
    ze_api_version_t version = ZE_API_VERSION_1_0;
    if (!ZE(err, zeDriverGetApiVersion, driver, &version)) return false;
    if (version < ZE_MAKE_VERSION(1, OLDEST_MINOR))
        return fail(err, FALX_UNSUPPORTED, "the driver is for Level Zero %d.%d; " UPGRADE_ADVICE,
                    ZE_MAJOR_VERSION(version), ZE_MINOR_VERSION(version));
    calls->version = version;

    extensions list = {0};
    if (!ZE(err, zeDriverGetExtensionProperties, driver, &list.count, NULL)) return false;
    if (!(list.at = calloc(list.count + 1, sizeof *list.at))) return fail_memory(err);
    bool ok = ZE(err, zeDriverGetExtensionProperties, driver, &list.count, list.at);
    if (ok) {
        find_functions(driver, &list, calls);
        /* Counter-based events came later, and work only on such lists. */
        calls->in_order =
            version >= ZE_MAKE_VERSION(1, IN_ORDER_MINOR) || has(&list, EXTENSION_COUNTER_EVENTS);
        calls->offsets = has(&list, ZE_GLOBAL_OFFSET_EXP_NAME);
        calls->maps_host = has(&list, EXTENSION_MAP_HOST);
    }
    free(list.at);
    return ok;
}
