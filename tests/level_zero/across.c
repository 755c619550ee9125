/* All four back ends in one process, on the machine of SEL-7: the CPU, two GPUs of CUDA's stand-in,
 * two of the Level Zero test driver, and PoCL as a CPU and as a GPU. */
#include <ctype.h>
#include <stdio.h>

#include "level_zero/common.h"

enum { MANY = 16, COUNT = 1000 };

/* ---- SEL-7 ----------------------------------------------------------------------------------- */

SCENARIO(selects) {
    falx_device *devices[MANY];
    const char *expected = getenv("EXPECTED");
    size_t count = falx_device_list(NULL, devices, MANY, &err), length = 0;
    if (expected && strcmp(expected, "invalid") == 0) {
        assert_error(FALX_INVALID, "bad device filter");
        return;
    }
    char names[256] = " ";
    for (size_t i = 0; i < count; i++) {
        const falx_device_info *info = falx_device_describe(devices[i], &err);
        int letter = info->backend == FALX_BACKEND_LEVEL_ZERO ? 'Z' : toupper(info->id[0]);
        length += (size_t)snprintf(names + length, sizeof names - length, " %c%s", letter,
                                   strchr(info->id, ':') + 1);
        assert_ptr_equal(falx_device_open(info->id, &err), devices[i]);
    }
    assert_string_equal(names + 1, expected);
}

TEST_ONCE(sel_7_the_table_holds_on_real_enumeration) {
    static const struct {
        const char *expected, *values[8];
    } rows[] = {
        {"N0 C0 C1 Z0 Z1 O0 O1", {"", "*:*"}},
        {"C0 C1", {"CUDA:GPU", "cuda:0,1", "cuda:0,*", "cuda:0;cuda:1"}},
        {"N0 C0 Z0 O0", {"*:0"}},
        {"Z1 O0", {"opencl:cpu;level_zero:1"}},
        {"Z0 Z1 O1", {"*:gpu;!cuda:*"}},
        {"C0 C1 Z0 Z1 O1", {"!*:cpu"}},
        {"O1", {"opencl:*;!opencl:0", "opencl:1;!cuda:0"}},
        {"Z0.0 Z0.1", {"level_zero:0.*", "level_zero:*.*"}},
        {"Z0 Z0.0 Z0.1 Z1", {"level_zero:*,*.*"}},
        {"Z0.1.0 Z0.1.1", {"level_zero:0.1.*"}},
        {"", {"!*:*", "cuda:0;!*:gpu", "cuda:7", "cuda:cpu", "level_zero:1.0", "hip:*"}},
        {"invalid", {"cuda", "gpu", "*", "cuda:", ":gpu", "vulkan:0", "level-zero:0"}},
        {"invalid", {"level_zero:gpu:1", "*:acc", "*:xpu", "!cuda:*;*:gpu"}},
        {"invalid", {"*:gpu.0", "*:gpu.*", "*:*.0", "*:0.*.1", "*:0.", "*:0.0.0.0"}},
        {"invalid", {"cuda:0,,1", "cuda:1x", "cuda:-1"}},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        test_setenv("EXPECTED", rows[i].expected);
        for (const char *const *value = rows[i].values; *value; value++) {
            const char *setting = test_format("ONEAPI_DEVICE_SELECTOR=%s", *value);
            if (child_finish(child_start("selects", setting, -1))) fail_msg("%s", setting);
        }
    }
}

/* SEL-6 */
TEST_ONCE(level_zero_has_the_default_device) {
    assert_ptr_equal(falx_device_open(NULL, &err), falx_device_open("level_zero:0", &err));
}

/* ---- One program on all of them -------------------------------------------------------------- */

typedef struct station {
    falx_queue *queue;
    falx_kernel *step;
} station;

/* The order of the steps shows in the result. */
static station open_station(const char *selector) {
    fixture.device = falx_device_open(selector, &err);
    fixture.info = falx_device_describe(fixture.device, &err);
    return (station){test_queue(0), test_kernel("kernel void step(global int *x, int n) {"
                                                "  x += get_global_id(0); *x = *x * 3 + n; }",
                                                "step")};
}

static const char *const tour[] = {"native_cpu:0", "level_zero:0", "opencl:0",     "level_zero:1",
                                   "opencl:1",     "level_zero:0", "native_cpu:0", "opencl:0"};
enum { STOPS = sizeof tour / sizeof *tour };

static int expected_from(int value) {
    for (int i = 0; i < STOPS; i++) value = value * 3 + i;
    return value;
}

/* BUF-1, BUF-3 */
TEST_ONCE(one_buffer_crosses_the_back_ends) {
    int *host = test_ordinary_ints(COUNT);
    falx_buffer *buffer = falx_buffer_create(
        FALX_DESC(falx_buffer_desc, .bytes = COUNT * sizeof *host, .host = host), &err);
    for (int i = 0; i < STOPS; i++) {
        station s = open_station(tour[i]);
        falx_launch(s.queue, ADDING(s.step, falx_use(buffer, FALX_READ_WRITE), i, COUNT), NULL,
                    &err);
    }
    falx_buffer_release(buffer, &err);
    for (int i = 0; i < COUNT; i++) assert_int_equal(host[i], expected_from(i));
    fixture = (test_fixture){0};
}

/* QUE-3. Nothing but the events orders the stops, and all are submitted before the first runs. */
TEST_ONCE(one_chain_of_events_crosses_the_back_ends) {
    station stations[STOPS];
    int *cells[STOPS], value = 1;
    for (int i = 0; i < STOPS; i++) {
        stations[i] = open_station(tour[i]);
        fixture.queue = stations[i].queue;
        cells[i] = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int));
    }
    gate *g = gate_submit(test_queue(0));
    falx_event *last = g->event;
    for (int i = 0; i < STOPS; i++) {
        falx_queue *queue = stations[i].queue;
        falx_event **done = test_event();
        falx_copy(queue, cells[i], &value, sizeof value, FALX_SYNC(FALX_AFTER(last)), &err);
        falx_launch(queue, ADDING(stations[i].step, falx_ptr(cells[i]), i, 1), NULL, &err);
        falx_copy(queue, &value, cells[i], sizeof value, FALX_SYNC(.event = done), &err);
        last = *done;
    }
    assert_held(last);
    gate_open(g);
    assert_finishes(last);
    assert_int_equal(value, expected_from(1));
    fixture = (test_fixture){0};
}
