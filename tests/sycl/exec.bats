#!/usr/bin/env bats
# The command `falx exec`, with programs of the compiler's own release.

bats_require_minimum_version 1.5.0

setup() {
    falx=$BUILD/bin/falx
    features=$BUILD/tests/features-$RELEASE
    cd "$BATS_TEST_TMPDIR" || return
}

@test "sycl-ls lists falx's devices, and SYCL's selector chooses among them" {
    ONEAPI_DEVICE_SELECTOR=opencl:cpu run -0 "$falx" exec "$ONEAPI_ROOT/bin/sycl-ls" --verbose
    [[ $output == *"[opencl:cpu] falx native_cpu, "* ]]
}

@test "a malformed list of devices, or back end, is named" {
    FALX_SYCL_DEVICES=cuda:1x run ! "$falx" exec "$features" discovery
    [[ $output == *'"cuda:1x"'* ]]
    FALX_SYCL_BACKEND=cuda run ! "$falx" exec "$features" discovery
    [[ $output == *"FALX_SYCL_BACKEND must be opencl or level_zero"* ]]
}

@test "arguments, the exit status and signals pass through" {
    run -3 "$falx" exec "$features" --help 'a $ b' ''
    [[ $output == *"FAILED --help:"*'FAILED a $ b:'*"FAILED :"* ]]
    run -143 "$falx" exec "$features" signal

    mkfifo started
    "$falx" exec "$features" discovery sleep >started 3>&- &
    grep -q -m 1 '^ok' started
    kill -USR1 $!
    wait $! || ended=$?
    [ "${ended-0}" -eq $((128 + $(kill -l USR1))) ]
}

@test "LD_PRELOAD and LD_AUDIT are kept" {
    LD_PRELOAD=libanl.so.1 run -0 "$falx" exec "$features" mappings
    [[ $output == */libanl.so.1* ]]
    LD_AUDIT=absent.so run -0 --separate-stderr "$falx" exec "$falx" exec printenv LD_AUDIT
    [ "$output" = "absent.so:$BUILD/lib/falx/usher.so" ]
}

@test "a library with static thread-local storage still loads" {
    echo '_Thread_local char bytes[8192]; char *get(void) { return bytes; }' >storage.c
    cc -shared -fPIC -ftls-model=initial-exec storage.c -o storage.so
    LD_PRELOAD=./storage.so run -0 "$falx" exec "$features" usm mappings
    [[ $output == */storage.so* ]]
}

@test "a missing program, and one that is not SYCL, get plain messages" {
    run -127 "$falx" exec no-such-program
    [ "$output" = "falx: cannot run no-such-program: No such file or directory" ]
    install -m 644 "$(type -P true)" plain
    run -126 "$falx" exec ./plain
    [ "$output" = "falx: cannot run ./plain: Permission denied" ]
    run -126 "$falx" exec /
    run -0 "$falx" exec true
    [[ $output == "falx: true is not a SYCL program;"* ]]
    run -2 "$falx" exec
}

@test "each program that a script starts gets the door of its own release" {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nfor program; do "$program" usm mappings || exit; done\n' >each
    chmod +x each
    run -0 --separate-stderr "$falx" exec ./each "$BUILD"/tests/features-*
    [ -z "${stderr:-}" ]
    for program in "$BUILD"/tests/features-*; do
        [[ $output == *"/falx/oneapi-${program##*-}/libur_loader.so.0"* ]]
    done
    [[ $output != *libur_adapter* ]]
}

@test "an unknown release of libsycl is refused" {
    library=$(echo "$ONEAPI_ROOT"/lib/libsycl.so.?)
    LC_ALL=C sed "s/Compiler $RELEASE/Compiler 2031.4/g" "$library" >libsycl.so
    run -1 --separate-stderr "$falx" exec env LD_PRELOAD=./libsycl.so "$features"
    [[ $stderr == *"falx: ./libsycl.so is from oneAPI 2031.4; this falx runs oneAPI $RELEASE"* ]]
    LC_ALL=C sed 's/Compiler 20/Compiled 20/g' "$library" >libsycl.so
    run -1 --separate-stderr "$falx" exec env LD_PRELOAD=./libsycl.so "$features"
    [[ $stderr == *"falx: ./libsycl.so is from no release of oneAPI;"* ]]
}

@test "a program does not fall to Intel's runtime unnoticed" {
    run -1 "$falx" exec env LD_PRELOAD="$ONEAPI_ROOT/lib/libur_loader.so.0" "$features"
    [[ $output == *"/lib/libur_loader.so.0 was loaded first" ]]
}

@test "every SYCL row of the benchmarks runs on falx and passes its own check" {
    mapfile -t rows < <("$falx" bench --help | awk '$1 ~ /^sycl_/ { print $1 }')
    run -0 --separate-stderr "$falx" bench --json "${rows[@]}"
    [ "$(jq length <<<"$output")" -eq 9 ]
}
