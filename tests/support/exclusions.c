/* Every test that some device is excused from, and why. With FALX_TEST_EXCLUDED set they run
 * anyway, which shows whether an entry is still needed; some then hang. */
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

typedef struct exclusion {
    const char *test;
    falx_features lacking; /* it applies to a device that lacks one of these, */
    const char *platform;  /* or to OpenCL platforms whose name or version has this text */
    const char *reason;
} exclusion;

#define NO_HOST_MEMORY FALX_FEATURE_HOST_MEMORY, NULL, "the device cannot reach host memory"
#define NO_USM FALX_FEATURE_DEVICE_MEMORY, NULL, "the device has no unified memory"
#define ANY_OPENCL 0, "OpenCL"

/* The device or its driver cannot do it. Besides these, a test ends where it asks test_alloc for a
 * kind of memory that the device lacks, and the route by way of SPIR-V needs FALX_FEATURE_SPIRV. */
static const exclusion cannot[] = {
    {"buf_9a_without_a_host_pointer_storage_is_new_host_memory", NO_HOST_MEMORY},
    {"buf_9c_ordinary_memory_is_imported_and_can_be_again", NO_HOST_MEMORY},
    {"buf_9d_memory_that_cannot_be_imported_is_copied", NO_HOST_MEMORY},
    {"gen_4_exit_is_safe_at_any_time", NO_HOST_MEMORY},
    {"gen_5_fork_is_safe_before_and_after_first_use", NO_HOST_MEMORY},
    {"live_allocations_never_overlap", NO_HOST_MEMORY},
    {"gen_2_pending_commands_keep_their_objects", NO_USM},
    {"usm_4_freed_memory_outlasts_earlier_commands", NO_USM},
    {"usm_4_a_loop_that_never_waits_reuses_its_memory", NO_USM},
    {"running_out_of_memory_leaves_the_contents_intact", ANY_OPENCL,
     "drivers grant more memory than there is"},
    {"graph_13_dot_output_escapes_names", FALX_FEATURE_SPIRV, NULL, "only SPIR-V has such names"},
    {"usm_4_allocation_reclaims_pending_frees_before_it_gives_up", ANY_OPENCL,
     "drivers grant more memory than there is"},
    {"a_cpu_can_be_partitioned", ANY_OPENCL, "the driver decides; see opencl/commands.c"},
    {"a_waiting_caller_does_not_take_up_kernels_of_other_queues", 0, "Intel(R) OpenCL",
     "on two cores the driver has one worker, which the spinning kernel keeps"},
    {"gen_5_fork_is_safe_before_and_after_first_use", 0, "Intel(R) OpenCL",
     "as a forked child exits, the driver may wait for its parent's commands"},
    {"buf_9c_ordinary_memory_is_imported_and_can_be_again", 0, "PoCL 3.",
     "the driver does not offer kernels ordinary memory"},
};

/* falx could, and does not. */
static const exclusion not_yet[] = {
    {"que_9_finished_commands_leave_nothing_behind", 0, "NVIDIA",
     "the driver's clEnqueueSVMMemFill leaks, and falx would have to fill another way"},
    {"kernels_take_buffers_as_pointers", FALX_FEATURE_DEVICE_MEMORY, NULL,
     "a range of a cl_mem that is off the base alignment would have to be copied for the kernel"},
};

static bool applies(const exclusion *e) {
    if (e->lacking & ~fixture.info->features) return true;
    const falx_platform_info *platform = falx_platform_describe(fixture.info->platform, NULL);
    return e->platform && platform->backend == FALX_BACKEND_OPENCL &&
           (strstr(platform->name, e->platform) || strstr(platform->version, e->platform));
}

static void excuse(const char *verdict, const char *reason) {
    print_message("skipped, %s: %s\n", verdict, reason);
    skip();
}

static void check_list(const char *name, const exclusion *list, size_t count, const char *verdict) {
    for (const exclusion *e = list; e < list + count; e++)
        if (strcmp(e->test, name) == 0 && applies(e)) excuse(verdict, e->reason);
}

void test_check_exclusions(const char *name) {
    if (getenv("FALX_TEST_EXCLUDED")) return;
    if (fixture.via_spirv && !(fixture.info->features & FALX_FEATURE_SPIRV))
        excuse("cannot", "the driver takes no SPIR-V");
    check_list(name, cannot, sizeof cannot / sizeof *cannot, "cannot");
    check_list(name, not_yet, sizeof not_yet / sizeof *not_yet, "not yet");
}

bool test_has_memory(falx_memory_kind kind) {
    falx_features features = falx_device_describe(fixture.device, NULL)->features;
    return (kind == FALX_MEMORY_DEVICE && (features & FALX_FEATURE_DEVICE_MEMORY)) ||
           (kind == FALX_MEMORY_HOST && (features & FALX_FEATURE_HOST_MEMORY)) ||
           (kind == FALX_MEMORY_SHARED && (features & FALX_FEATURE_SHARED_MEMORY));
}

void test_require_memory(falx_memory_kind kind) {
    if (!test_has_memory(kind)) excuse("cannot", "the device lacks that kind of unified memory");
}

bool test_runs_kernels(falx_device *device) {
    return !strstr(falx_device_describe(device, NULL)->name, "stand-in");
}
