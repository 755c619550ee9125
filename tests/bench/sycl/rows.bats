#!/usr/bin/env bats
# The SYCL forms of the workloads run under `falx exec`, and pass the same checks.
bats_require_minimum_version 1.5.0

@test "a range, groups with local memory and atomics, and a graph are right" {
    ONEAPI_DEVICE_SELECTOR=native_cpu:0 run -0 --separate-stderr "$BUILD/bin/falx" bench --json --alone \
        --scale 0.013 sycl_heat_small sycl_histogram_small sycl_fdtd_step
    jq -e 'length == 3' <<<"$output"
}
