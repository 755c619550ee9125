#!/usr/bin/env bats
# Real SYCL programs of one release of oneAPI, whose runtime is at PREFIX.

bats_require_minimum_version 1.5.0

setup() {
    falx=$BUILD/bin/falx
    features=$BUILD/tests/features-$RELEASE
}

# Two discrete GPUs, of the Level Zero driver that the tests bring.
use_test_gpus() {
    export ZE_ENABLE_ALT_DRIVERS=$TEST_DRIVER FALX_SYCL_DEVICES=level_zero:0,2
}

@test "every feature gives the right result" {
    run -0 "$falx" exec "$features"
    [[ $output == *"ok asynchronous_allocation"*"ok usm" ]]
    [[ $RELEASE == 2025.3 || $output == *"ok ipc_7"* ]]
    [[ $RELEASE =~ 2025.3|2026.0 || $output == *"ok native_recording"* ]]
}

@test "so it does where devices pass for Level Zero's" {
    FALX_SYCL_BACKEND=level_zero ONEAPI_DEVICE_SELECTOR='level_zero:*' run -0 "$falx" exec "$features"
}

@test "a GPU uses its peer's memory" {
    use_test_gpus
    run -0 "$falx" exec "$features" peers profiling_tags asynchronous_allocation graph_updates
}

@test "libsycl's own cache can store and load falx's binaries" {
    export SYCL_CACHE_PERSISTENT=1 SYCL_CACHE_DIR=$BATS_TEST_TMPDIR
    run -0 "$falx" exec "$features" usm
    [ -n "$(find "$SYCL_CACHE_DIR" -name '*.bin')" ]
    run -0 "$falx" exec "$features" usm
}

@test "a stream prints" {
    run -0 "$falx" exec "$features" stream
    [[ $output == *"streamed 42 1.5"* ]]
}

@test "a failed assertion says where, and ends the program at any wait that covers it" {
    for wait in event queue successor graph; do
        run ! "$falx" exec "$features" "assertion_at_$wait"
        [[ $output == *"features.cpp"*"five is out"* && $output != *"waited"* ]]
    done
}

@test "only a wait for a kernel that can assert looks for a failure" {
    export FALX_TRACE=$BATS_TEST_TMPDIR/trace.json
    run -0 "$falx" exec "$features" assertion_that_holds
    copies=$(jq '[.. | objects | select(.name == "copy" and .args.bytes == 4)] | length' "$FALX_TRACE")
    [[ $copies == [12] ]] # after the kernel, and perhaps when its program goes
}

@test "a kernel that falx cannot build names the cause, and the others still run" {
    run -1 "$falx" exec "$features" assembly usm
    [[ $output == *"FAILED assembly:"*OpAsm*"ok usm" ]]
}

@test "exit, and leaving main, are clean with work in flight" {
    run -7 --separate-stderr "$falx" exec "$features" in_flight exit
    [ -z "${stderr:-}" ]
    run -0 --separate-stderr "$falx" exec "$features" in_flight
    [ -z "${stderr:-}" ]
}

@test "a program that exports memory can allocate more often than it can open files" {
    [ "$RELEASE" != 2025.3 ] || skip "no memory is shared in this release"
    ulimit -n 200
    run -1 "$falx" exec "$features" many_allocations
    [[ $output == *"ulimit -n"* ]]
}

@test "dpctl runs, where it is installed" {
    compgen -G "$PREFIX/lib/python3*/site-packages/dpctl" || skip "this prefix has no dpctl"
    run -0 "$falx" exec "$PREFIX/bin/python" "$BATS_TEST_DIRNAME/dpctl_script.py" programs
    use_test_gpus
    export FALX_SYCL_BACKEND=level_zero
    run -0 "$falx" exec "$PREFIX/bin/python" "$BATS_TEST_DIRNAME/dpctl_script.py" peers
}
