#include "backends/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>

#include "base/library.h"
#include "base/util.h"

enum { OLDEST_DRIVER = 12020 }; /* 1000 * major + 10 * minor */
#define UPGRADE_ADVICE "falx needs CUDA 12.2, which came with driver 535"

cuda_driver driver;

static falx_code classify(CUresult result) {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return FALX_NO_MEMORY;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_NOT_FOUND: return FALX_NOT_FOUND;
    case CUDA_ERROR_NOT_PERMITTED: return FALX_PERMISSION;
    case CUDA_ERROR_STREAM_CAPTURE_UNMATCHED:
    case CUDA_ERROR_NOT_SUPPORTED: return FALX_UNSUPPORTED;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_INVALID_SOURCE: return FALX_BUILD;
    default: return FALX_RUNTIME;
    }
}

void driver_error(falx_error **err, const char *call, CUresult result) {
    const char *name = NULL, *text = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &text);
    error_format(err, classify(result), "%s gave %s (%u): %s", call, name ? name : "an error",
                 result, text ? text : "the driver has no text for it");
}

/* Fills the table, and returns the name of a required function that is missing, if any. */
static const char *resolve(void *library) {
    static const struct {
        const char *name;
        void *slot;
        bool required;
    } functions[] = {
#define REQUIRED(name, ...) {#name, (void *)&driver.name, true},
#define OPTIONAL(name, ...) {#name, (void *)&driver.name, false},
        CUDA_FUNCTIONS(REQUIRED) CUDA_OPTIONAL_FUNCTIONS(OPTIONAL)};

    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        memcpy(functions[i].slot, (const void *)&address, sizeof address);
        if (!address && functions[i].required) missing = functions[i].name;
    }
    return missing;
}

bool driver_open(falx_error **err) {
    /* Never closed: the driver's threads and exit handlers outlive any use of it. */
    void *library =
        library_open("libcuda.so.1", FALX_NOT_FOUND, "NVIDIA's driver is not installed", err);
    if (!library) return false;

    const char *missing = resolve(library);
    int version = 0;
    if (driver.cuDriverGetVersion) driver.cuDriverGetVersion(&version);
    snprintf(driver.version, sizeof driver.version, "CUDA %d.%d", version / 1000,
             version % 1000 / 10);
    if (version && version < OLDEST_DRIVER)
        return fail(err, FALX_UNSUPPORTED, "NVIDIA's driver is for %s; " UPGRADE_ADVICE,
                    driver.version);
    if (missing)
        return fail(err, FALX_UNSUPPORTED, "NVIDIA's driver lacks %s; " UPGRADE_ADVICE, missing);
    return CU(err, cuInit, 0) || fail_while(err, "starting NVIDIA's driver");
}
