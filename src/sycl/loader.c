/* What Intel's loader does itself, and not through an adapter. */
#include <strings.h>

#include "door.h"

#define LAYER "UR_LAYER_PARAMETER_VALIDATION" /* which is always on */

ur_result_t urLoaderInit(ur_device_init_flags_t flags, ur_loader_config_handle_t config) {
    (void)config;
    REQUIRE(!(flags & UR_DEVICE_INIT_FLAGS_MASK), INVALID_ENUMERATION);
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

/* ---- Selecting devices ----------------------------------------------------------------------- */

/* ONEAPI_DEVICE_SELECTOR in falx's terms: the back end that devices pass for becomes any, and each
 * other one becomes one that falx does not have. What is malformed is left for falx to name. */
static char *translate_selector(void) {
    static const char *const others[] = {"native_cpu:", "cuda:", "level_zero:", "opencl:"};
    const char *claimed = claimed_backend() == UR_BACKEND_OPENCL ? "opencl:" : "level_zero:";
    const char *rest = getenv("ONEAPI_DEVICE_SELECTOR");
    char *text = calloc(rest ? strlen(rest) + 1 : 1, 1); /* no name grows */
    for (char *end = text; text && rest && *rest; rest++) {
        const char *name = NULL;
        for (size_t i = 0; i < sizeof others / sizeof *others; i++)
            if (strncasecmp(rest, others[i], strlen(others[i])) == 0) name = others[i];
        if (name) end = stpcpy(end, strcmp(name, claimed) == 0 ? "*" : "hip");
        if (name) rest += strlen(name) - 1;
        *end++ = *rest;
    }
    return text;
}

ur_result_t urDeviceGetSelected(ur_platform_handle_t platform, ur_device_type_t type,
                                uint32_t capacity, ur_device_handle_t *handles, uint32_t *count) {
    char *selector = translate_selector();
    ALLOCATED(selector);
    falx_device **devices = NULL;
    falx_error *err = NULL;
    size_t listed = list_devices(selector, &devices, &err);
    ur_result_t result = RESULT(err, INVALID_VALUE);
    if (!result) result = answer_devices(devices, listed, platform, type, capacity, handles, count);
    free(devices);
    free(selector);
    return result;
}
