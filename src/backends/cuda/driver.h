/* NVIDIA's driver, opened at run time. */
#pragma once

#include "backends/cuda/api.h"
#include "base/error.h"

CUDA_SCALARS(CUDA_DECLARE_SCALAR)
CUDA_STRUCTS(CUDA_DECLARE_STRUCT)
enum { CUDA_CONSTANTS(CUDA_DECLARE_CONSTANT) };

#define CUDA_DECLARE_SLOT(name, ...) CUresult (*name)(__VA_ARGS__);
typedef struct cuda_driver {
    CUDA_FUNCTIONS(CUDA_DECLARE_SLOT)
    CUDA_OPTIONAL_FUNCTIONS(CUDA_DECLARE_SLOT)
    char version[24]; /* such as "CUDA 13.0" */
} cuda_driver;

/* Constant once driver_open has succeeded. */
extern cuda_driver driver;

bool driver_open(falx_error **err);

/* Stores an error with the driver's own code and text. */
__attribute__((cold)) void driver_error(falx_error **err, const char *call, CUresult result);

static inline bool driver_check(falx_error **err, const char *call, CUresult result) {
    if (result == CUDA_SUCCESS) return true;
    driver_error(err, call, result);
    return false;
}

/* Calls a function of the driver. False, with an error, unless it succeeds. */
#define CU(err, name, ...) driver_check(err, #name, driver.name(__VA_ARGS__))
