#pragma once

#include "support/harness.h"

/* Runs on every device of the CPU back end. */
#define CPU_TEST(name)                                                  \
    static void name##_on_cpu(void);                                    \
    TEST(name) {                                                        \
        if (fixture.info->backend == FALX_BACKEND_CPU) name##_on_cpu(); \
    }                                                                   \
    static void name##_on_cpu(void)
