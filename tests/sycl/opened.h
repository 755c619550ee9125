/* For tests that call a door as libsycl would: its first device, with a context and a queue. */
#pragma once

#include <string.h>

#include "support/harness.h"
#include "sycl/release.h"

#define assert_done(call) assert_int_equal(call, UR_RESULT_SUCCESS)
#define assert_code(call, code) assert_int_equal(call, UR_RESULT_ERROR_##code)

static ur_platform_handle_t platform;
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_queue_handle_t queue;

static inline void open_door(void) {
    ur_adapter_handle_t adapter = NULL;
    if (queue) return;
    assert_done(urAdapterGet(1, &adapter, NULL));
    assert_done(urPlatformGet(adapter, 1, &platform, NULL));
    assert_done(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    assert_done(urContextCreate(1, &device, NULL, &context));
    assert_done(urQueueCreate(context, device, NULL, &queue));
}

/* The caller frees it. */
static inline falx_translation *spirv_of(const char *source) {
    falx_translation *module = falx_translate(
        FALX_DESC(falx_translate_desc, .target = "spirv", .flags = FALX_BUILD_OPEN_SYMBOLS,
                  FALX_LIST(inputs, input_count, const falx_program_desc *,
                            FALX_DESC(falx_program_desc, .opencl_c = source))),
        &err);
    assert_ok();
    return module;
}
