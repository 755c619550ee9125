/* SEL-1 to SEL-7, on the machine that the specification imagines. */
#include "core/selector.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "support/harness.h"

enum { CPU = FALX_DEVICE_CPU, GPU = FALX_DEVICE_GPU };

static const struct {
    const char *name;
    device_path path;
} machine[] = {
    {"N0", {"native_cpu", CPU, 1, {0}}},
    {"C0", {"cuda", GPU, 1, {0}}},
    {"C1", {"cuda", GPU, 1, {1}}},
    {"Z0", {"level_zero", GPU, 1, {0}}},
    {"Z1", {"level_zero", GPU, 1, {1}}},
    {"Z0.0", {"level_zero", GPU, 2, {0, 0}}},
    {"Z0.1", {"level_zero", GPU, 2, {0, 1}}},
    {"Z0.0.0", {"level_zero", GPU, 3, {0, 0, 0}}},
    {"Z0.0.1", {"level_zero", GPU, 3, {0, 0, 1}}},
    {"Z0.1.0", {"level_zero", GPU, 3, {0, 1, 0}}},
    {"Z0.1.1", {"level_zero", GPU, 3, {0, 1, 1}}},
    {"O0", {"opencl", CPU, 1, {0}}},
    {"O1", {"opencl", GPU, 1, {1}}},
};

static void assert_selects(const char *text, const char *expected) {
    selector *s = selector_parse(text, &err);
    assert_ok();
    char names[256] = " ";
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(machine); i++) {
        if (!selector_admits(s, &machine[i].path, false)) continue;
        assert_true(selector_depth(s, machine[i].path.backend) >= machine[i].path.depth);
        length += (size_t)snprintf(names + length, sizeof names - length, " %s", machine[i].name);
    }
    free(s);
    assert_string_equal(names + 1, expected);
}

TEST_ONCE(sel_7_values_select_these_devices) {
    static const char *const table[][2] = {
        {NULL, "N0 C0 C1 Z0 Z1 O0 O1"},
        {"", "N0 C0 C1 Z0 Z1 O0 O1"},
        {"*:*", "N0 C0 C1 Z0 Z1 O0 O1"},
        {"CUDA:GPU", "C0 C1"},
        {"cuda:0,1", "C0 C1"},
        {"cuda:0,*", "C0 C1"},
        {"cuda:0;cuda:1", "C0 C1"},
        {"*:0", "N0 C0 Z0 O0"},
        {"opencl:cpu;level_zero:1", "Z1 O0"},
        {"*:gpu;!cuda:*", "Z0 Z1 O1"},
        {"!*:cpu", "C0 C1 Z0 Z1 O1"},
        {"opencl:*;!opencl:0", "O1"},
        {"opencl:1;!cuda:0", "O1"},
        {"level_zero:0.*", "Z0.0 Z0.1"},
        {"level_zero:*.*", "Z0.0 Z0.1"},
        {"level_zero:*,*.*", "Z0 Z1 Z0.0 Z0.1"},
        {"level_zero:0.1.*", "Z0.1.0 Z0.1.1"},
        {"level_zero:0.*;!level_zero:*", "Z0.0 Z0.1"},
        {"!*:*", ""},
        {"cuda:0;!*:gpu", ""},
        {"cuda:7", ""},
        {"cuda:4294967296", ""},
        {"cuda:cpu", ""},
        {"*:fpga", ""},
        {"level_zero:1.0", ""},
        {"hip:*", ""},
        {"offload:*", ""},
    };
    for (size_t i = 0; i < COUNT_OF(table); i++) assert_selects(table[i][0], table[i][1]);
}

TEST_ONCE(sel_5_a_malformed_filter_is_quoted) {
    static const char *const bad[] = {
        "cuda",    "gpu",     "*",       "cuda:",   ":gpu",      "vulkan:0",  "level-zero:0",
        "*:acc",   "*:xpu",   "*:0.",    "*:gpu.0", "*:gpu.*",   "*:*.0",     "level_zero:gpu:1",
        "*:0.*.1", "cuda:1x", "cuda:-1", "cuda: 1", "cuda:0,,1", "*:0.0.0.0", "!!cuda:0",
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        char text[64];
        char quoted[64];
        snprintf(text, sizeof text, "opencl:0;%s", bad[i]);
        snprintf(quoted, sizeof quoted, "\"%s\"", bad[i]);
        assert_refused(selector_parse(bad[i], &err), FALX_INVALID, quoted);
        assert_refused(selector_parse(text, &err), FALX_INVALID, quoted);
    }
    assert_refused(selector_parse("!cuda:*;*:gpu", &err), FALX_INVALID, "\"*:gpu\": it accepts");
    assert_refused(selector_parse("cuda:0;", &err), FALX_INVALID, "\"\"");
}

TEST_ONCE(gen_3_a_back_end_that_cannot_match_is_not_needed) {
    static const char *const without_cuda[] = {"native_cpu:*", "*:cpu", "!cuda:*", "!*:gpu",
                                               "!*:*"};
    for (size_t i = 0; i < COUNT_OF(without_cuda); i++) {
        selector *s = selector_parse(without_cuda[i], &err);
        assert_int_equal(selector_depth(s, "cuda"), 0);
        free(s);
    }
}
