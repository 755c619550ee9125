/* Links a kernel at run time against a library that exists only as SPIR-V, on every device.
 *
 * The build makes the library with
 *
 *     falx compile -c --target spirv quadrature.cl -o quadrature.spv
 *
 * Calls cross both ways: the kernel calls the library's `integrate`, which calls `integrand`. */
#include <math.h>
#include <stdio.h>

#include "example.h"

static const char source[] =
    "float integrate(float from, float to);\n"
    "\n"
    "float integrand(float x) { return 4 / (1 + x * x); }\n"
    "\n"
    "kernel void slices(global float *areas) {\n"
    "    size_t i = get_global_id(0);\n"
    "    float width = 1.0f / get_global_size(0);\n"
    "    areas[i] = integrate(i * width, (i + 1) * width);\n"
    "}\n";

static falx_program *link_with_library(falx_device *device, falx_error **err) {
    falx_program *library = falx_program_create(
        device, FALX_DESC(falx_program_desc, .path = example_file("quadrature.spv")), err);
    falx_program *caller =
        falx_program_create(device, FALX_DESC(falx_program_desc, .opencl_c = source), err);

    falx_program_compile(library, NULL, err);
    falx_program_compile(caller, NULL, err);
    falx_program *linked =
        falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(caller, library)), err);

    falx_program_release(library);
    falx_program_release(caller);
    return linked;
}

static void find_pi(falx_device *device, void *user, falx_error **err) {
    (void)user;
    enum { SLICES = 1024 };
    falx_program *program = link_with_library(device, err);
    falx_queue *queue = falx_queue_create(device, NULL, err);
    float *areas = falx_alloc(device, FALX_MEMORY_SHARED, SLICES, sizeof *areas, err);

    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "slices", err),
                          .global = {SLICES}, FALX_ARGS(falx_ptr(areas))),
                NULL, err);

    if (falx_queue_wait(queue, err)) {
        double sum = 0;
        for (int i = 0; i < SLICES; i++) sum += areas[i];
        printf("%-13s the integral of 4 / (1 + x^2) from 0 to 1 is %.6f\n",
               falx_device_describe(device, err)->id, sum);
        bool right = fabs(sum - M_PI) < 1e-5;
        if (!right) falx_error_set(err, FALX_RUNTIME, "that is not pi");
    }

    falx_free(areas, err);
    falx_queue_release(queue);
    falx_program_release(program);
}

int main(void) {
    return example_on_every_device(find_pi, NULL, FALX_FEATURE_SPIRV | FALX_FEATURE_SHARED_MEMORY);
}
