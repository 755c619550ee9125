#!/usr/bin/env bats
# Every workload and graph of `falx bench` runs on falx, at a small size, and passes its own check.
bats_require_minimum_version 1.5.0

setup() {
    export ONEAPI_DEVICE_SELECTOR=native_cpu:0 FALX_CACHE_DIR=$BATS_TEST_TMPDIR/cache
    cd "$BUILD/lib/falx/bench" || return
}

# one_way ROW SOURCE SETTING: as the driver runs a worker, but with no search for the best setting.
one_way() {
    run -0 bash -c '"$@" 3>&1' - ./side-falx native_cpu:0 "$1" "$3" 2 0 "$2.cl" 0.013
    [[ $output == [0-9]*" $3 in order"* ]]
}

@test "every workload is right" {
    mapfile -t names < <("$BUILD/bin/falx" bench --help | sed -n '/^Suite workloads/,/^$/s/^  \(.*\)_small .*/\1/p')
    [ ${#names[@]} -ge 12 ]
    for name in "${names[@]}"; do
        case $name in
        matmul | transpose) one_way "${name}_small" "$name" 0 ;;
        *) one_way "${name}_small" "$name" 6 ;;
        esac
    done
}

@test "every kind of graph is right" {
    one_way chain10_128k chain 2
    one_way stencil_16k stencil 0
    for name in cg adam fdtd; do one_way "${name}_step" "$name" 1; done
}

@test "the optimiser's rows run" {
    run -0 --separate-stderr "$BUILD/bin/falx" bench --json --samples 1 optimise_warm optimise_peak_1k
    jq -e 'length == 2 and all(.falx_cost > 0)' <<<"$output"
}

@test "the stream is right in tuned C too" {
    run -0 --separate-stderr "$BUILD/bin/falx" bench --json --scale 0.0013 stream
    jq -e 'map(.peer) == ["tuned C"]' <<<"$output"
}
