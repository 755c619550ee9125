/* The loader, its one adapter, and platforms. */
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "door.h"

#define RELEASE "2025.3"
#define LAYER "UR_LAYER_PARAMETER_VALIDATION" /* which is always on */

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

ur_result_t answer(const void *value, size_t bytes, QUERY) {
    POINTERS(out || (needed && !room));
    REQUIRE(!out || room >= bytes, INVALID_SIZE);
    if (out && bytes) memcpy(out, value, bytes);
    if (needed) *needed = bytes;
    return UR_RESULT_SUCCESS;
}

/* ---- The loader ------------------------------------------------------------------------------ */

/* Only the compiler's note in .comment, a section of strings that is not loaded, tells
 * libsycl's releases apart. */
static bool is_known_release(const char *path) {
    static const char note[] = "DPC++/C++ Compiler " RELEASE ".";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    Elf64_Ehdr header;
    Elf64_Shdr section;
    char text[4096];
    bool found = false;
    bool sound = pread(file, &header, sizeof header, 0) == sizeof header;
    for (size_t i = 0; sound && !found && i < header.e_shnum; i++) {
        off_t at = (off_t)(header.e_shoff + i * sizeof section);
        sound = pread(file, &section, sizeof section, at) == sizeof section;
        if (!sound || section.sh_flags != (SHF_MERGE | SHF_STRINGS)) continue;
        ssize_t bytes = pread(file, text, sizeof text, (off_t)section.sh_offset);
        found = bytes > 0 && memmem(text, (size_t)bytes, note, sizeof note - 1);
    }
    close(file);
    return found;
}

/* Another release would pass other arguments to the same names, and libsycl ignores a failure of
 * urLoaderInit, so the process must end here. */
static int check_library(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *name = basename(library->dlpi_name);
    bool is_sycl = strstr(name, "libsycl.so") == name || strstr(name, "libsycl-preview.so") == name;
    if (!is_sycl || is_known_release(library->dlpi_name)) return 0;
    fprintf(stderr, "falx: %s is not from oneAPI " RELEASE ", the release that falx supports\n",
            library->dlpi_name);
    fflush(NULL);
    _exit(EXIT_FAILURE);
}

ur_result_t urLoaderInit(ur_device_init_flags_t flags, ur_loader_config_handle_t config) {
    (void)config;
    REQUIRE(!(flags & UR_DEVICE_INIT_FLAGS_MASK), INVALID_ENUMERATION);
    dl_iterate_phdr(check_library, NULL);
    return UR_RESULT_SUCCESS;
}

ur_result_t urLoaderTearDown(void) { return UR_RESULT_SUCCESS; }

struct ur_loader_config_handle_t_ {
    atomic_uint references;
};

ur_result_t urLoaderConfigCreate(ur_loader_config_handle_t *config) {
    POINTERS(config);
    ALLOCATED(*config = malloc(sizeof **config));
    atomic_init(&(*config)->references, 1);
    return UR_RESULT_SUCCESS;
}

static ur_result_t destroy_config(ur_loader_config_handle_t config) {
    free(config);
    return UR_RESULT_SUCCESS;
}

COUNTED(urLoaderConfigRetain, urLoaderConfigRelease, ur_loader_config_handle_t, destroy_config)

ur_result_t urLoaderConfigGetInfo(ur_loader_config_handle_t config, ur_loader_config_info_t name,
                                  QUERY) {
    HANDLES(config);
    if (name == UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS) return TEXT(LAYER);
    REQUIRE(name == UR_LOADER_CONFIG_INFO_REFERENCE_COUNT, INVALID_ENUMERATION);
    return U32(config->references);
}

ur_result_t urLoaderConfigEnableLayer(ur_loader_config_handle_t config, const char *layer) {
    HANDLES(config);
    POINTERS(layer);
    REQUIRE(strcmp(layer, LAYER) == 0, LAYER_NOT_PRESENT);
    return UR_RESULT_SUCCESS;
}

/* Only the tracing layer calls the callback. */
ur_result_t urLoaderConfigSetCodeLocationCallback(ur_loader_config_handle_t config,
                                                  ur_code_location_callback_t call, void *user) {
    (void)user;
    HANDLES(config);
    POINTERS(call);
    return UR_RESULT_SUCCESS;
}

/* ---- The adapter ----------------------------------------------------------------------------- */

ur_result_t urAdapterGet(uint32_t capacity, ur_adapter_handle_t *adapters, uint32_t *count) {
    REQUIRE(capacity || !adapters, INVALID_SIZE);
    if (count) *count = 1;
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

/* libsycl gives SPIR-V only to OpenCL and Level Zero, so every platform says that it is OpenCL. */
ur_result_t urAdapterGetInfo(ur_adapter_handle_t adapter, ur_adapter_info_t name, QUERY) {
    HANDLES(adapter);
    switch (name) {
    case UR_ADAPTER_INFO_BACKEND: return U32(UR_BACKEND_OPENCL);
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
    case UR_PLATFORM_INFO_BACKEND: return U32(UR_BACKEND_OPENCL);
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
