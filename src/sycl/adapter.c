/* The one adapter, and platforms. */
#include <stdio.h>

#include "door.h"

struct ur_adapter_handle_t_ the_adapter;

static _Thread_local char last_message[1024];
static _Thread_local falx_code last_code;

ur_result_t translate_error(falx_error *error, ur_result_t invalid) {
    last_code = falx_error_code(error);
    snprintf(last_message, sizeof last_message, "%s", falx_error_message(error));
    falx_error_free(error);
    switch (last_code) {
    case FALX_INVALID:
    case FALX_NOT_FOUND: return invalid;
    case FALX_UNSUPPORTED: return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
    case FALX_BUILD: return UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
    case FALX_NO_MEMORY: return UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    default: return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
    }
}

void keep_shortage(falx_error **err, falx_error *refusal) {
    falx_code code = falx_error_code(refusal);
    if (!*err && (code == FALX_NO_MEMORY || code == FALX_RUNTIME)) *err = refusal;
    else falx_error_free(refusal);
}

ur_result_t explain(const char *message) {
    falx_error *err = NULL;
    falx_error_set(&err, FALX_RUNTIME, message);
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t answer(const void *value, size_t bytes, QUERY) {
    POINTERS(out || (needed && !room));
    REQUIRE(!out || room >= bytes, INVALID_SIZE);
    if (out && bytes) memcpy(out, value, bytes);
    if (needed) *needed = bytes;
    return UR_RESULT_SUCCESS;
}

/* ---- The adapter ----------------------------------------------------------------------------- */

ur_backend_t claimed_backend(void) {
    const char *name = getenv(BACKEND_VARIABLE);
    if (!name || !*name || strcmp(name, "opencl") == 0) return UR_BACKEND_OPENCL;
    return strcmp(name, "level_zero") == 0 ? UR_BACKEND_LEVEL_ZERO : UR_BACKEND_UNKNOWN;
}

ur_result_t urAdapterGet(uint32_t capacity, ur_adapter_handle_t *adapters, uint32_t *count) {
    REQUIRE(capacity || !adapters, INVALID_SIZE);
    if (count) *count = 1;
    if (adapters) open_opencl();
    return adapters ? urAdapterRetain(*adapters = &the_adapter) : UR_RESULT_SUCCESS;
}

static ur_result_t keep(const void *handle) {
    (void)handle;
    return UR_RESULT_SUCCESS;
}

COUNTED(urAdapterRetain, urAdapterRelease, ur_adapter_handle_t, keep)
COUNTED(urDeviceRetain, urDeviceRelease, ur_device_handle_t, keep)

ur_result_t urAdapterGetLastError(ur_adapter_handle_t adapter, const char **message,
                                  int32_t *code) {
    HANDLES(adapter);
    POINTERS(message && code);
    *message = last_message;
    *code = (int32_t)last_code;
    return UR_RESULT_SUCCESS;
}

ur_result_t urAdapterGetInfo(ur_adapter_handle_t adapter, ur_adapter_info_t name, QUERY) {
    HANDLES(adapter);
    switch (name) {
    case UR_ADAPTER_INFO_BACKEND: /* a wrong name is reported with the platforms */
        return U32(claimed_backend() ? claimed_backend() : UR_BACKEND_OPENCL);
    case UR_ADAPTER_INFO_REFERENCE_COUNT: return U32(adapter->references);
    case UR_ADAPTER_INFO_VERSION: return U32(1);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}

/* The door logs nothing, so there is no callback to keep. */
ur_result_t urAdapterSetLoggerCallbackLevel(ur_adapter_handle_t adapter, ur_logger_level_t level) {
    HANDLES(adapter);
    REQUIRE(level <= UR_LOGGER_LEVEL_QUIET, INVALID_ENUMERATION);
    return UR_RESULT_SUCCESS;
}

ur_result_t urAdapterSetLoggerCallback(ur_adapter_handle_t adapter, ur_logger_callback_t call,
                                       void *user, ur_logger_level_t level) {
    (void)user;
    TRY(urAdapterSetLoggerCallbackLevel(adapter, level));
    POINTERS(call);
    return UR_RESULT_SUCCESS;
}

/* ---- Platforms ------------------------------------------------------------------------------- */

ur_result_t urPlatformGetInfo(ur_platform_handle_t platform, ur_platform_info_t name, QUERY) {
    HANDLES(platform);
    const falx_platform_info *info = falx_platform_describe((falx_platform *)platform, NULL);
    REQUIRE(info, INVALID_PLATFORM);
    char title[128];
    snprintf(title, sizeof title, "falx %s", falx_backend_name(info->backend));
    switch (name) {
    case UR_PLATFORM_INFO_NAME: return TEXT(title);
    case UR_PLATFORM_INFO_VENDOR_NAME: return TEXT(info->vendor);
    case UR_PLATFORM_INFO_VERSION: return TEXT(info->version);
    case UR_PLATFORM_INFO_EXTENSIONS: return TEXT("cl_khr_il_program");
    case UR_PLATFORM_INFO_PROFILE: return TEXT("FULL_PROFILE");
    case UR_PLATFORM_INFO_BACKEND: return U32(claimed_backend());
    case UR_PLATFORM_INFO_ADAPTER: return HANDLE(&the_adapter);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}

ur_result_t urPlatformGetApiVersion(ur_platform_handle_t platform, ur_api_version_t *version) {
    HANDLES(platform);
    POINTERS(version);
    *version = UR_API_VERSION_CURRENT;
    return UR_RESULT_SUCCESS;
}

ur_result_t urPlatformGetBackendOption(ur_platform_handle_t platform, const char *option,
                                       const char **translated) {
    static const char *const options[][2] = {
        {"", ""},
        {"-O0", "-cl-opt-disable"},
        {"-O1", ""},
        {"-O2", ""},
        {"-O3", ""},
        {"-ftarget-compile-fast", ""},
        {"-foffload-fp32-prec-div", "-cl-fp32-correctly-rounded-divide-sqrt"},
        {"-foffload-fp32-prec-sqrt", "-cl-fp32-correctly-rounded-divide-sqrt"},
    };
    HANDLES(platform);
    POINTERS(option && translated);
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        if (strcmp(option, options[i][0]) != 0) continue;
        *translated = options[i][1];
        return UR_RESULT_SUCCESS;
    }
    return UR_RESULT_ERROR_INVALID_VALUE;
}
