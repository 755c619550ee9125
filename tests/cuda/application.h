/* For tests that play an application which uses the driver itself, be it NVIDIA's or the stand-in.
 * They call it with the back end's own table. */
#pragma once

#include <dlfcn.h>
#include <falx/cuda.h>

#include "backends/cuda/driver.h"
#undef fail /* cmocka has its own */

#include "common.h"
#include "support/buffers.h"

#define APP(...)               \
    do {                       \
        CU(&err, __VA_ARGS__); \
        assert_ok();           \
    } while (0)

/* Looks up a function of the driver that the table lacks. */
#define LOOK_UP(slot, name)                                                        \
    do {                                                                           \
        void *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name); \
        assert_non_null(found);                                                    \
        memcpy((void *)&(slot), (void *)&found, sizeof found);                     \
    } while (0)

static inline void make_current(CUcontext context) {
    CUresult (*set)(CUcontext);
    LOOK_UP(set, "cuCtxSetCurrent");
    assert_int_equal(set(context), CUDA_SUCCESS);
}

/* Skips the test on other back ends. Otherwise makes the device's primary context current. */
static inline void application_start(void) {
    need_cuda();
    if (!driver.cuInit) driver_open(&err);
    make_current(falx_cuda_context(NULL, fixture.device, &err));
    assert_ok();
}

static inline int *application_ints(size_t count, int value) {
    CUdeviceptr address = 0;
    CUstream stream = falx_cuda_stream(fixture.queue, &err);
    APP(cuMemAlloc_v2, &address, count * sizeof(int));
    APP(cuMemsetD32Async, address, (unsigned)value, count, stream);
    APP(cuStreamSynchronize, stream);
    return (int *)(uintptr_t)address;
}

static inline int application_read(const int *on_device) {
    int value = 0;
    APP(cuMemcpyDtoH_v2, &value, (uintptr_t)on_device, sizeof value);
    return value;
}
