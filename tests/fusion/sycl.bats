#!/usr/bin/env bats
# GRAPH-37 and GRAPH-39 for a SYCL program that knows nothing of falx.

@test "a SYCL graph is fused, and gives what plain submission does" {
    unset ONEAPI_DEVICE_SELECTOR
    FALX_GRAPH_REPORTS=$BATS_TEST_TMPDIR "$BUILD/bin/falx" exec "$BUILD/tests/fusion_sycl"
    # The fill, three kernels with rounded ranges and the copy; and the map with its reduction.
    for node in 1 2 3 4 7; do
        grep "n$node \[label=.*fused by item" "$BATS_TEST_TMPDIR"/*.dot
    done
}
