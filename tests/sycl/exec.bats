#!/usr/bin/env bats
# `falx exec` with real SYCL programs.

bats_require_minimum_version 1.5.0

setup() {
    falx=$BUILD/bin/falx
    features=$BUILD/tests/features
}

@test "every feature gives the right result" {
    run -0 "$falx" exec "$features"
    [ "$(grep -c '^ok ' <<<"$output")" -eq "$(grep -c '^TEST(' "$BATS_TEST_DIRNAME/features.cpp")" ]
}

@test "libsycl's own cache can store and load falx's binaries" {
    export SYCL_CACHE_PERSISTENT=1 SYCL_CACHE_DIR=$BATS_TEST_TMPDIR
    run -0 "$falx" exec "$features" usm
    [ -n "$(find "$SYCL_CACHE_DIR" -name '*.bin')" ]
    run -0 "$falx" exec "$features" usm
}

@test "sycl-ls lists falx's devices, and SYCL's selector chooses among them" {
    ONEAPI_DEVICE_SELECTOR=opencl:cpu run -0 "$falx" exec "$ONEAPI_ROOT/bin/sycl-ls" --verbose
    [[ $output == *"[opencl:cpu] falx native_cpu, "* ]]
}

@test "a malformed list of devices is named" {
    FALX_SYCL_DEVICES=cuda:1x run ! "$falx" exec "$features" discovery
    [[ $output == *'"cuda:1x"'* ]]
}

@test "a stream prints" {
    run -0 "$falx" exec "$features" stream
    [[ $output == *"streamed 42 1.5"* ]]
}

@test "a failed assertion says where, and ends the program" {
    run ! "$falx" exec "$features" assertion
    [[ $output == *"features.cpp"*"five is out"* && $output != *"ok assertion"* ]]
}

@test "a kernel that falx cannot build names the cause, and the others still run" {
    run -1 "$falx" exec "$features" assembly usm
    [[ $output == *"FAILED assembly:"*OpAsm*"ok usm" ]]
}

@test "exit with work in flight is clean, and its status is passed on" {
    run -7 --separate-stderr "$falx" exec "$features" exit_in_flight
    [ -z "${stderr:-}" ]
}

@test "signals, arguments and LD_PRELOAD pass through" {
    run -143 "$falx" exec "$features" signal
    run -2 "$falx" exec "$features" --help 'a $ b'
    [[ $output == *"FAILED --help:"*'FAILED a $ b:'* ]]
    LD_PRELOAD=libm.so.6 run -0 "$falx" exec "$features" preloads
    [[ ${lines[1]} == libm.so.6:*/libur_loader.so.0 ]]
}

@test "a missing program, and one that is not SYCL, get plain messages" {
    run -127 "$falx" exec no-such-program
    [ "$output" = "falx: cannot run no-such-program: No such file or directory" ]
    run -0 "$falx" exec true
    [[ $output == "falx: true is not a SYCL program;"* ]]
    run -2 "$falx" exec
}

@test "every SYCL row of the benchmarks runs on falx and passes its own check" {
    mapfile -t rows < <("$falx" bench --help | awk '$1 ~ /^sycl_/ { print $1 }')
    run -0 --separate-stderr "$falx" bench --json "${rows[@]}"
    [ "$(jq length <<<"$output")" -eq 9 ]
}

@test "another release of libsycl is refused" {
    cd "$BATS_TEST_TMPDIR"
    LC_ALL=C sed 's/libsycl\.so\.8/libsycl.so.9/' "$features" >newer
    run -1 "$falx" exec ./newer
    [[ $output == *"uses libsycl.so.9, and falx supports oneAPI 2025.3"* ]]

    mkdir bin lib
    ln -s "$(type -P true)" bin/python3
    touch lib/libsycl.so.9
    PATH=$PWD/bin:$PATH run -1 "$falx" exec python3
    [[ $output == "falx: python3 uses libsycl.so.9,"* ]]
    touch lib/libsycl.so.8
    run -0 "$falx" exec bin/python3
    [ -z "$output" ]

    LC_ALL=C sed 's/Compiler 2025\.3/Compiler 2025.2/g' "$ONEAPI_ROOT/lib/libsycl.so.8" >libsycl.so.8
    run -1 "$falx" exec env LD_PRELOAD="./libsycl.so.8:$(echo "$BUILD"/lib/falx/oneapi-*/*.so.0)" "$features"
    [[ $output == *"libsycl.so.8 is not from oneAPI 2025.3"* ]]
}
