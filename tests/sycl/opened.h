/* For tests that call a door as libsycl would: its first device, with a context and a queue. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "support/harness.h"
#include "sycl/release.h"

/* Only a door with faults to inject has these, and then a call that one refuses is made again: see
 * stress/door.c. */
__attribute__((weak, visibility("default"))) void ur_test_before(void);
__attribute__((weak, visibility("default"))) bool ur_test_again(const char *call,
                                                                ur_result_t result,
                                                                ur_result_t expected);

#define assert_result(call, expected)                                       \
    do {                                                                    \
        ur_result_t result_;                                                \
        do {                                                                \
            if (ur_test_before) ur_test_before();                           \
            result_ = (call);                                               \
        } while (ur_test_again && ur_test_again(#call, result_, expected)); \
        assert_int_equal(result_, expected);                                \
    } while (0)
#define assert_done(call) assert_result(call, UR_RESULT_SUCCESS)
#define assert_code(call, code) assert_result(call, UR_RESULT_ERROR_##code)

static ur_platform_handle_t platform;
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_queue_handle_t queue;

static inline void close_door(void) {
    urQueueRelease(queue);
    urContextRelease(context);
}

static inline void open_door(void) {
    ur_adapter_handle_t adapter = NULL;
    if (queue) return;
    assert_done(urAdapterGet(1, &adapter, NULL));
    assert_done(urPlatformGet(adapter, 1, &platform, NULL));
    assert_done(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    assert_done(urContextCreate(1, &device, NULL, &context));
    assert_done(urQueueCreate(context, device, NULL, &queue));
    assert_int_equal(atexit(close_door), 0);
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

#define QUERIED(call, type, ...)                                      \
    __extension__({                                                   \
        type answer = 0;                                              \
        assert_done(call(__VA_ARGS__, sizeof answer, &answer, NULL)); \
        answer;                                                       \
    })

static inline void count_call(void *count) { ++*(int *)count; }
static inline void release_memory(void *pointer) { urUSMFree(context, pointer); }

static inline int *zeros(size_t count) {
    void *pointer = NULL;
    assert_done(urUSMHostAlloc(context, NULL, NULL, count * sizeof(int), &pointer));
    return test_keep(memset(pointer, 0, count * sizeof(int)), release_memory);
}
