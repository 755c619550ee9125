/* Platforms, devices, selection, contexts and partitioning. */
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/child.h"
#include "support/gate.h"

enum { MANY = 64 };

TEST(a_device_describes_itself) {
    const falx_device_info *info = fixture.info;
    assert_true(strlen(info->name) > 0 && strlen(info->vendor) > 0 &&
                strlen(info->architecture) > 0);
    assert_memory_equal(info->id, falx_backend_name(info->backend),
                        strlen(falx_backend_name(info->backend)));
    assert_true(info->compute_units >= 1 && info->max_group_size >= 256 &&
                info->sub_group_size >= 4);
    assert_true(info->local_memory_bytes >= 32768);
    assert_in_range(info->max_allocation_bytes, 1 << 20, info->global_memory_bytes);
    assert_int_equal(falx_platform_describe(info->platform, &err)->backend, info->backend);
    assert_true(falx_backend_probe(info->backend, &err));

    falx_platform *platforms[MANY];
    size_t listed = 0;
    for (size_t i = falx_platform_list(platforms, MANY, &err); i-- > 0;)
        listed += platforms[i] == info->platform;
    assert_int_equal(listed, 1);
}

TEST(sel_6_an_id_selects_exactly_its_device) {
    falx_device *found = NULL;
    assert_int_equal(falx_device_list(fixture.info->id, &found, 1, &err), 1);
    assert_ptr_equal(found, fixture.device);
}

TEST_ONCE(sel_6_the_default_is_the_first_gpu_else_the_first_cpu) {
    falx_device *expected = NULL;
    static const char *const order[] = {"level_zero:gpu", "cuda:gpu", "opencl:gpu", "*:cpu"};
    for (size_t i = 0; i < 4 && !expected; i++) falx_device_list(order[i], &expected, 1, &err);
    falx_device *device = falx_device_open(NULL, &err);
    assert_non_null(device);
    assert_ptr_equal(device, expected);
    falx_device_release(device);
}

TEST_ONCE(sel_5_no_match_is_no_error_until_a_device_is_needed) {
    assert_int_equal(falx_device_list("hip:*", NULL, 0, &err), 0);
    assert_refused(falx_device_open("native_cpu:7", &err), FALX_NOT_FOUND, "\"native_cpu:7\"");
    assert_refused(falx_device_open("gpu", &err), FALX_INVALID, "\"gpu\"");
    assert_refused(falx_backend_probe(99, &err), FALX_INVALID, "99");
}

SCENARIO(malformed_environment) {
    assert_refused(falx_device_list(NULL, NULL, 0, &err), FALX_INVALID,
                   "ONEAPI_DEVICE_SELECTOR: bad device filter \"cuda:1x\"");
    assert_refused(falx_platform_list(NULL, 0, &err), FALX_INVALID, "cuda:1x");
}

SCENARIO(nothing_visible) {
    assert_int_equal(falx_device_list(NULL, NULL, 0, &err), 0);
    assert_refused(falx_device_open(NULL, &err), FALX_NOT_FOUND, "ONEAPI_DEVICE_SELECTOR");
    assert_refused(falx_backend_probe(FALX_BACKEND_CPU, &err), FALX_NOT_FOUND, "leaves it out");
}

SCENARIO(bad_thread_count) {
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    assert_refused(falx_backend_probe(FALX_BACKEND_CPU, &err), FALX_INVALID,
                   "FALX_THREADS is \"many\"");
    assert_refused(falx_device_open("*:cpu", &err), FALX_NOT_FOUND, "FALX_THREADS is \"many\"");
}

SCENARIO(chosen_by_the_program) {
    assert_refused(falx_device_set_visible("cuda:1x", &err), FALX_INVALID, "cuda:1x");
    assert_true(falx_device_set_visible("native_cpu:*", &err));
    assert_int_equal(falx_device_list(NULL, NULL, 0, &err), 1);
    assert_refused(falx_device_set_visible("*:*", &err), FALX_INVALID, "chosen already");
}

TEST_ONCE(a_program_can_choose_the_visible_devices_in_place_of_the_environment) {
    assert_scenario(chosen_by_the_program, "ONEAPI_DEVICE_SELECTOR=!*:*");
}

TEST_ONCE(sel_1_the_environment_is_obeyed) {
    assert_scenario(malformed_environment, "ONEAPI_DEVICE_SELECTOR=native_cpu:0;cuda:1x");
    assert_scenario(nothing_visible, "ONEAPI_DEVICE_SELECTOR=!*:*");
    assert_scenario(bad_thread_count, "FALX_THREADS=many");
}

SCENARIO(one_core) {
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    assert_int_equal(sched_setaffinity(0, sizeof here, &here), 0);
    scenario_open();
    assert_int_equal(fixture.info->compute_units, 1);
    const char *memory = test_alloc(FALX_MEMORY_SHARED, 1 << 22, 1);
    assert_int_equal(memory[12345], 0);
}

TEST(the_pool_follows_the_affinity_mask) {
    if (fixture.info->backend == FALX_BACKEND_CPU) assert_scenario(one_core, "FALX_THREADS=");
}

/* ---- Contexts -------------------------------------------------------------------------------- */

TEST(que_1_a_queue_has_a_context_that_holds_its_device) {
    const falx_queue_info *info = falx_queue_describe(fixture.queue, &err);
    assert_ptr_equal(info->device, fixture.device);
    assert_ptr_equal(info->context, falx_device_context(fixture.device, &err));
    assert_int_equal(info->flags, 0);

    falx_device *all[MANY];
    falx_context *own =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    assert_int_equal(falx_context_devices(own, all, MANY, &err), 1);
    assert_ptr_equal(all[0], fixture.device);
    const falx_context_info *about = falx_context_describe(own, &err);
    assert_ptr_equal(about->platform, fixture.info->platform);
    assert_memory_equal(&about->atomics, &fixture.info->atomics, sizeof about->atomics);
    for (size_t i = falx_device_list(NULL, all, MANY, &err); i-- > 0;)
        if (all[i] != fixture.device)
            assert_refused(
                falx_queue_create(all[i], FALX_DESC(falx_queue_desc, .context = own), &err),
                FALX_INVALID, "is not in the context");
    falx_context_release(own);
}

TEST(a_context_needs_distinct_devices_of_one_platform) {
    assert_refused(falx_context_create(NULL, &err), FALX_INVALID, "needs a device");
    assert_refused(
        falx_context_create(
            FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device, fixture.device)), &err),
        FALX_INVALID, "listed twice");
    falx_device *all[MANY];
    for (size_t i = falx_device_list(NULL, all, MANY, &err); i-- > 0;)
        if (falx_device_describe(all[i], &err)->backend != fixture.info->backend)
            assert_refused(
                falx_context_create(
                    FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device, all[i])), &err),
                FALX_INVALID, "different platforms");
}

/* ---- Sub-devices ----------------------------------------------------------------------------- */

#define PARTITION(device, parts, ...) \
    falx_device_partition(device, FALX_DESC(falx_partition_desc, __VA_ARGS__), parts, MANY, &err)

static uint32_t units_of(falx_device *device) {
    return falx_device_describe(device, &err)->compute_units;
}

SCENARIO(seven_threads) {
    scenario_open();
    falx_device *parts[MANY];
    assert_int_equal(PARTITION(fixture.device, parts, .equally = 3), 2);
    assert_int_equal(units_of(parts[1]), 3);
    assert_ptr_equal(falx_device_describe(parts[1], &err)->parent, fixture.device);
    assert_int_equal(falx_device_describe(parts[1], &err)->first_unit, 3);
    assert_int_equal(PARTITION(fixture.device, parts + 2, FALX_COUNTS(1, 2, 3)), 3);
    assert_ptr_equal(parts[4], parts[1]);
    assert_int_equal(PARTITION(parts[1], parts, FALX_COUNTS(1, 2)), 2);
    assert_int_equal(falx_device_describe(parts[1], &err)->first_unit, 1);
    assert_int_equal(units_of(parts[0]), 1);
    assert_int_equal(units_of(parts[1]), 2);

    /* A part runs its parent's kernels on its parent's memory. */
    int *x = test_alloc(FALX_MEMORY_SHARED, 1 << 20, sizeof *x);
    falx_kernel *kernel =
        test_kernel("kernel void k(global int *x) { x[get_global_id(0)] += 3; }", "k");
    fixture.device = parts[1];
    fixture.queue = test_queue(0);
    test_run(.kernel = kernel, .global = {1 << 20}, FALX_ARGS(falx_ptr(x)));
    for (int i = 0; i < 1 << 20; i++) assert_int_equal(x[i], 3);

    assert_refused(PARTITION(parts[1], parts, .equally = 3), FALX_INVALID, "more than its 2");
    assert_refused(PARTITION(parts[1], parts, FALX_COUNTS(1, 0)), FALX_INVALID, "part 1 has no");
    assert_refused(PARTITION(parts[1], parts, FALX_COUNTS(1), .equally = 1), FALX_INVALID,
                   "exactly one");
    assert_refused(PARTITION(parts[0], parts, .domain = FALX_DOMAIN_NEXT), FALX_UNSUPPORTED,
                   "does not divide");
}

/* The cores that threads have to themselves. */
static cpu_set_t pinned_cores(void) {
    cpu_set_t pinned;
    CPU_ZERO(&pinned);
    glob_t threads;
    assert_int_equal(glob("/proc/self/task/*", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        cpu_set_t cores;
        pid_t thread = (pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);
        if (sched_getaffinity(thread, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1)
            CPU_OR(&pinned, &pinned, &cores);
    }
    globfree(&threads);
    return pinned;
}

SCENARIO(own_cores) {
    scenario_open();
    falx_device *parts[MANY];
    assert_int_equal(PARTITION(fixture.device, parts, FALX_COUNTS(1, 1)), 2);
    for (int i = 0; i < 2; i++) {
        fixture.device = parts[i];
        fixture.queue = test_queue(0);
        test_alloc(FALX_MEMORY_SHARED, 1 << 22, 1);
        cpu_set_t pinned = pinned_cores();
        assert_int_equal(CPU_COUNT(&pinned), i + 1);
    }
}

TEST(each_part_has_its_own_cores) {
    if (fixture.info->backend == FALX_BACKEND_CPU && fixture.info->compute_units > 1)
        assert_scenario(own_cores, "FALX_THREADS=");
}

TEST(a_cpu_can_be_partitioned) {
    falx_device *parts[MANY];
    if (fixture.info->backend == FALX_BACKEND_CPU) assert_scenario(seven_threads, "FALX_THREADS=7");
    else
        assert_refused(PARTITION(fixture.device, parts, .equally = 1), FALX_UNSUPPORTED,
                       fixture.info->id);
}

TEST(asking_whether_a_device_splits_agrees_with_splitting_it) {
    falx_device *parts[MANY];
    const falx_partition_desc *ways[] = {
        FALX_DESC(falx_partition_desc, FALX_COUNTS(1)),
        FALX_DESC(falx_partition_desc, .domain = FALX_DOMAIN_NUMA)};
    for (size_t i = 0; i < 2; i++) {
        size_t promised = falx_device_partition(fixture.device, ways[i], NULL, 0, NULL);
        assert_int_equal(falx_device_partition(fixture.device, ways[i], parts, MANY, NULL),
                         promised);
    }
}

SCENARIO(one_part_of_all) {
    scenario_open();
    falx_device *parts[MANY];
    assert_int_equal(PARTITION(fixture.device, parts, .equally = 2), 1);
    const falx_device_info *info = falx_device_describe(parts[0], &err);
    assert_string_equal(info->id, "native_cpu:0[0-1]");
    assert_int_equal(info->domain, 0);
}

TEST(a_part_that_is_no_group_has_no_domain) {
    assert_int_equal(fixture.info->domain, 0);
    if (fixture.info->backend == FALX_BACKEND_CPU)
        assert_scenario(one_part_of_all, "FALX_THREADS=2");
}

SCENARIO(parts_as_roots) {
    falx_device *parts[MANY];
    size_t count = falx_device_list(NULL, parts, MANY, &err);
    assert_true(count >= 2);
    assert_string_equal(falx_device_describe(parts[1], &err)->id, "native_cpu:0.1");
    assert_ptr_equal(falx_device_open("*:cpu", &err), parts[0]);
    assert_ptr_equal(falx_device_open("native_cpu:0.1", &err), parts[1]);
    assert_int_equal(falx_device_list("native_cpu:0", NULL, 0, &err), 0);
    assert_int_equal(falx_context_devices(falx_device_context(parts[0], &err), NULL, 0, &err),
                     count);
}

TEST(sel_4_paths_name_affinity_domains) {
    falx_device *parts[MANY];
    char path[80];
    snprintf(path, sizeof path, "%s.*", fixture.info->id);
    size_t count = falx_device_partition(fixture.device,
                                         FALX_DESC(falx_partition_desc, .domain = FALX_DOMAIN_NEXT),
                                         parts, MANY, NULL);
    assert_int_equal(falx_device_list(path, NULL, 0, &err), count);
    if (!count || count > MANY) return;

    falx_domain widest = FALX_DOMAIN_NUMA;
    while (!falx_device_partition(fixture.device, FALX_DESC(falx_partition_desc, .domain = widest),
                                  NULL, 0, NULL))
        widest++;
    uint32_t units = 0;
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(falx_device_describe(parts[i], &err)->first_unit, units);
        assert_int_equal(falx_device_describe(parts[i], &err)->domain, widest);
        units += units_of(parts[i]);
        assert_ptr_equal(falx_device_open(falx_device_describe(parts[i], &err)->id, &err),
                         parts[i]);
    }
    assert_int_equal(units, fixture.info->compute_units);
    if (fixture.info->backend == FALX_BACKEND_CPU)
        assert_scenario(parts_as_roots, "ONEAPI_DEVICE_SELECTOR=native_cpu:0.*");
}
