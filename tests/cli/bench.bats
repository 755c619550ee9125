#!/usr/bin/env bats
# `falx bench`, on an installed copy whose workers the tests replace. No test judges a time.
# shellcheck disable=SC2154 # bats sets $stderr
bats_require_minimum_version 1.5.0

setup() {
    export ONEAPI_DEVICE_SELECTOR=native_cpu:0 TMPDIR=$BATS_TEST_TMPDIR/tmp
    unset OCL_ICD_VENDORS FALX_PEERS
    cd "$BATS_TEST_TMPDIR" || return
    mkdir tmp
    cmake --install "$BUILD" --prefix copy >/dev/null
    workers=$PWD/copy/lib/falx/bench
}

bench() { copy/bin/falx bench "$@"; }

# fake SIDE SCRIPT: replaces a worker. The script has $row, $source and $icd, the ICD's content.
fake() {
    cat >"$workers/side-$1" <<END
#!/bin/bash
row=\$2 source=\$6 icd=\$(cat "\$OCL_ICD_VENDORS"/*.icd 2>/dev/null)
if [ \$# = 1 ]; then [[ \$icd == fake* ]] && echo "\$icd" >&3 || exit 3; exit; fi
answer() { echo "\$1 0 its best" >&3; }
$2
END
    chmod +x "$workers/side-$1"
}

# peers NAME...: makes a prefix for each, in a folder whose name is no pattern.
peers() {
    export FALX_PEERS="$PWD/my [peers]"
    for name; do
        mkdir -p "$FALX_PEERS/$name/etc/OpenCL/vendors"
        echo "$name" >"$FALX_PEERS/$name/etc/OpenCL/vendors/x.icd"
    done
}

@test "every row runs on falx and passes its own check, and no file is left" {
    rm -f "$workers/side-opencl"
    rows=$(bench --help | sed '1,/^Suite costs/d; /^Suite workloads/,$d' | awk '/^  / && $1 !~ /_1m$|load$/ { print $1 }')
    # shellcheck disable=SC2086
    run -0 --separate-stderr bench --json $rows
    [ "$(jq -r '.[].name' <<<"$output")" = "$rows" ]
    jq -e 'all(.device == "native_cpu:0" and (.peer // "pipe") == "pipe" and .falx_cost >= 0)' <<<"$output"
    [ -z "$(ls -A tmp)" ]
}

@test "a wrong result fails the run" {
    rm -f "$workers/side-opencl"
    sed -i 's/+= 1/+= 2/' "$workers/count.cl"
    sed -i 's/i < steps/i <= steps/' "$workers/churn.cl"
    sed -i 's/scalars->turn \* p/0 * p/' "$workers/poisson.cl"
    for row in submit pool_launch solver; do
        run -1 --separate-stderr bench "$row"
        [[ $stderr == *"no figure for falx: wrong result"* ]]
    done
}

@test "a wrong result fails a workload and a graph" {
    sed -i 's/x < width - 1 ?/x < width - 2 ?/' "$workers/heat.cl"
    sed -i 's/0.0625f/0.0626f/' "$workers/chain.h"
    for row in heat_small chain10_1k; do
        run -1 --separate-stderr bench --alone --scale 0.01 "$row"
        [[ $stderr == *"no figure for falx: wrong result"* ]]
    done
}

# shellcheck disable=SC2016
@test "workloads are summed up, and falx's plain replay is no peer" {
    peers fake-peer fake-other
    fake falx 'if [ "$FALX_OPTIMIZE" = 0 ]; then answer 3; else answer "$7"; fi'
    fake opencl 'case $icd$row in fake-other*) answer 5 ;; *_small) answer 16 ;; *) answer 64 ;; esac'
    run -0 --separate-stderr bench --peer PEER --scale 2 'dot_*'
    [ "${lines[-1]}" = "Over 2 rows the geometric mean is 16.00x, and the worst is dot_small at 8.00x." ]

    run -0 --separate-stderr bench --json cg_step
    jq -e 'map([.peer, .falx_cost, .plain_cost, .peer_cost]) ==
           [["fake-other", 1, 3, 5], ["fake-peer", 1, 3, 64]]' <<<"$output"
    run -0 --separate-stderr bench cg_step
    [[ ${lines[3]} == *" 3.00x |       5.00x | its best "* ]]
}

@test "bad numbers are refused" {
    for option in --scale=0 --scale=nan --scale=1e9 --scale=2x --samples=0 --samples=1.5 --samples=100; do
        run -2 bench "$option"
        [[ $output == *"${option%=*} takes"*"'${option#*=}'"* ]]
    done
}

# shellcheck disable=SC2016 # the fakes expand these
@test "a figure is the median of three, and the ratio is to the best peer" {
    peers fake-slow fake-quick
    fake falx 'echo >>calls; case $(wc -l <calls) in 1) answer 9 ;; 2) answer 0.1 ;; *) answer 0.5 ;; esac'
    fake opencl 'if [ "$icd" = fake-slow ]; then answer 1234.5; else answer 2; fi'
    run -0 --separate-stderr bench submit
    [ "${lines[1]}" = "| row    | unit |  falx | fake-quick | fake-slow | best / falx | the best's setting |" ]
    [ "${lines[3]}" = "| submit | us   | 0.500 |       2.00 |      1234 |       4.00x | its best           |" ]

    run -0 --separate-stderr bench --json submit
    jq -e 'length == 2 and (.[0] | del(.device_name, .compute_units)) == {name: "submit",
           suite: "costs", device: "native_cpu:0", peer: "fake-quick", falx_setting: "its best",
           unit: "us", falx_cost: 0.5, peer_cost: 2, peer_setting: "its best"}' <<<"$output"
}

# shellcheck disable=SC2016
@test "a row for falx alone is set against its base" {
    peers fake-peer
    fake falx 'if [ "$row" = held_readers ]; then answer 3; else answer 2; fi'
    fake opencl 'answer 1'
    run -0 --separate-stderr bench held_readers held_writers
    [ "${lines[-1]}" = "- held_readers costs 1.50x held_writers" ]
    [[ ${lines[3]} == "| held_writers | us   | 2.00 |         - |"* ]]
}

# shellcheck disable=SC2016
@test "a peer that crashes or fails is said, and the others count" {
    peers fake-crash fake-fail fake-sound
    fake falx 'answer 1'
    fake opencl 'case $icd in fake-crash) kill -SEGV $$ ;; fake-fail) echo "no luck" >&2; exit 1 ;; esac; answer 3'
    run -0 --separate-stderr bench --json alloc
    jq -e 'map(.peer) == ["fake-sound"]' <<<"$output"
    [[ $stderr == *"fake-crash: it crashed (Segmentation fault)"*"fake-fail: no luck"* ]]
}

@test "an ICD whose library is missing is said" {
    peers absent.so
    run -0 --separate-stderr bench start_memory
    [[ $stderr == *"leaving out "*"absent.so"*"does not load"* ]]
}

# shellcheck disable=SC2016
@test "given files make a geometric mean, over those that every side builds" {
    peers fake-peer
    touch 2.cl 8.CL 99.cl
    fake falx 'name=${source##*/}; answer "${name%.*}"'
    fake opencl '[[ $source != */99.cl ]] && answer 6'
    run -0 --separate-stderr bench --json 2.cl 8.CL 99.cl
    jq -e 'map([.name, .falx_cost, .peer_cost]) == [["cold_build", 4, 6], ["cached_build", 4, 6]]' <<<"$output"
    [[ $stderr == *"2 of the 3 files"* ]]

    run -1 bench absent.cl
    [[ $output == *"cannot read absent.cl"* ]]
}

# shellcheck disable=SC2016
@test "a cold row gets a new cache for each sample, and a warm row a filled one" {
    rm -f "$workers/side-opencl"
    fake falx 'if mkdir "$FALX_CACHE_DIR"; then answer 100; else answer 1; fi'
    run -0 --separate-stderr bench --json warm_start cold_start
    jq -e 'map(.falx_cost) == [1, 100]' <<<"$output"
}

# shellcheck disable=SC2016
@test "a signal ends the run and leaves no file" {
    rm -f "$workers/side-opencl"
    fake falx 'kill -TERM $PPID; exec sleep 60'
    run -143 bench submit
    [ -z "$(ls -A tmp)" ]
}
