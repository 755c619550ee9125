/* What the tests that know the test driver share. */
#pragma once

#include <dlfcn.h>
#include <falx/level_zero.h>
#include <string.h>

#include "level_zero/driver/control.h"
#include "support/child.h"
#include "support/graphs.h"

/* Calls test_driver_NAME. Linking with the driver would put its tables in place of the loader's
 * own, and so leave out the validation layer. */
#define DRIVER(name)                                 \
    (__extension__(__typeof__(test_driver_##name) *) \
         dlsym(dlopen(TEST_DRIVER, RTLD_NOW), "test_driver_" #name))

#define ADD_SOURCE "kernel void add(global int *x, int n) { x[get_global_id(0)] += n; }"
#define ADDING(code, x, n, items) \
    FALX_DESC(falx_launch_desc, .kernel = (code), .global = {items}, FALX_ARGS(x, falx_i32(n)))

/* Calls the driver as an application would. */
#define APP(name, ...) assert_int_equal(name(__VA_ARGS__), ZE_RESULT_SUCCESS)

/* Fails unless the statement makes so many calls of the function, or of any if that is null. */
#define assert_calls(expected, name, ...)                          \
    do {                                                           \
        uint64_t before_ = DRIVER(calls)(name);                    \
        __VA_ARGS__;                                               \
        assert_ok();                                               \
        assert_int_equal(DRIVER(calls)(name) - before_, expected); \
    } while (0)

static inline bool driver_is_new(void) { return !getenv("TEST_DRIVER_VERSION"); }

static inline int read_on(falx_queue *queue, const int *cell) {
    int value = -1;
    falx_copy(queue, &value, cell, sizeof value, NULL, &err);
    assert_drains(queue);
    return value;
}

static inline int read_cell(const int *cell) { return read_on(fixture.queue, cell); }
