#!/usr/bin/env bats
# The falx command's frame, and `falx devices`.
# shellcheck disable=SC2154 # bats sets $stderr
bats_require_minimum_version 1.5.0

falx() { "$BUILD/bin/falx" "$@"; }

# refused TEXT ARGUMENT...: the arguments are wrong usage, and the message has the text.
refused() {
    run -2 --separate-stderr falx "${@:2}"
    [ -z "$output" ]
    [[ $stderr == "falx: "*"$1"*"--help'." ]]
}

@test "--version gives the header's version" {
    run -0 falx --version
    grep -q "define FALX_VERSION \"${output#falx }\"" ../include/falx/falx.h
}

@test "--help lists the commands, and each has help of its own" {
    for command in devices demo compile exec cache bench; do
        run -0 --separate-stderr falx --help
        [[ $output == *$'\n'"  $command "* ]]
        run -0 --separate-stderr falx "$command" --help
        [[ ${output,} == "usage: falx $command"* ]]
        [ -z "$stderr" ]
        [ "$(falx help "$command")" = "$output" ]
    done
    [ "$(falx help)" = "$(falx --help)" ]
}

@test "the name of compile's output never hides another format" {
    local out=$BATS_TEST_TMPDIR/k
    echo 'kernel void k(global int *x) { *x = 1; }' >"$out.cl"
    falx compile "$out.cl" -o "$out.spv"
    [ "$(od -An -tx4 -N4 "$out.spv")" = " 07230203" ]
    refused "--target sm_90" compile "$out.cl" -o "$out.ptx"
    falx compile --target cpu "$out.cl" -o "$out.spv"
    [ "$(od -An -c -j1 -N4 "$out.spv")" = "   F   A   L   X" ]
}

@test "wrong usage exits with 2 and names the cause" {
    refused "no command"
    refused "unknown command 'devise'" devise
    refused "unknown option '--verbose'" --verbose
    refused "unexpected argument 'x'" --version x
    refused "--yaml" devices --yaml
    refused "unexpected argument 'gpu'" devices gpu
    refused "--fast" bench --fast
    refused "unknown row 'sumbit'" bench sumbit
}

@test "a failed write to standard output is a failure" {
    into_full_disk() { falx "$@" >/dev/full; }
    for arguments in --version --help devices "devices --json" "bench --help"; do
        # shellcheck disable=SC2086
        run -1 into_full_disk $arguments
        [[ $output == *"cannot write to standard output: No space left"* ]]
    done
}

@test "compile reads standard input as it does a file" {
    cd "$BATS_TEST_TMPDIR"
    echo 'kernel void k(global int *x) { *x = 1; }' >k.cl
    falx compile -t spirv k.cl -o k.spv
    sed 's/$/\r/' k.cl | falx compile -t spirv - -o - | cmp - k.spv
}

@test "a malformed setting of the CPU is quoted" {
    for setting in FALX_THREADS=2x FALX_CPU_ISA=avx-2 FALX_CPU_CACHE_BYTES=32M; do
        run -0 --separate-stderr env "$setting" ONEAPI_DEVICE_SELECTOR=native_cpu:0 "$BUILD/bin/falx" devices
        [[ -z $output && $stderr == *"${setting%=*} is \"${setting#*=}\"; it must be "* ]]
    done
    [[ $(FALX_CPU_ISA=SSE4.2 falx devices) == *"(sse4.2, "* ]]
}

@test "SEL-6: each line starts with an id that selects exactly that device" {
    run -0 --separate-stderr falx devices
    [[ $output == *"native_cpu:0 "* ]]
    for line in "${lines[@]}"; do
        [ "$(ONEAPI_DEVICE_SELECTOR=${line%% *} falx devices)" = "$line" ]
    done
}

@test "-v and --json show the same properties" {
    export ONEAPI_DEVICE_SELECTOR=native_cpu:0 FALX_THREADS=3
    json=$(falx devices --json)
    jq -e 'length == 1 and (.[0] | .id == "native_cpu:0" and .type == "cpu" and
           .compute_units == 3 and (.features | index("fp64")))' <<<"$json"
    jq -e '.[0] | .arithmetic.f32.preferred_width == 1 and .arithmetic.f64.native_width >= 2 and
           (.arithmetic.f32.flags | index("exact_divide_sqrt")) and .arithmetic.i8.flags == [] and
           .atomics.order == "seq_cst" and .atomics.fence_scope == "system"' <<<"$json"
    expected=$(jq -r 'def words: if type == "object" then to_entries[] | select(.value != []) | .key, (.value | words)
                                 elif type == "array" then .[] else . end;
                      .[0] | del(.id, .name) | to_entries[] |
                      if .key == "arithmetic" then .value | to_entries[] else . end |
                      [.key, (.value | words)] | join(" ")' <<<"$json")
    [ "$(falx devices -v | tail -n +2 | tr -s ' ' | cut -c2-)" = "$(tr -s ' ' <<<"$expected")" ]
}

@test "GEN-3: standard error says why a back end has no device" {
    CUDA_VISIBLE_DEVICES='' run -0 --separate-stderr falx devices --json
    jq -e 'all(.backend != "cuda")' <<<"$output"
    [[ $stderr == "falx: no cuda device: "?* ]]
}

@test "SEL-5: a selector that matches nothing is no error, and a malformed one is quoted" {
    ONEAPI_DEVICE_SELECTOR='hip:*' run -0 --separate-stderr falx devices --json
    [ "$output" = "[]" ]
    [[ $stderr == *"no native_cpu device: "*ONEAPI_DEVICE_SELECTOR* ]]
    ONEAPI_DEVICE_SELECTOR='cuda:zero' run -1 --separate-stderr falx devices --json
    [ -z "$output" ]
    [[ $stderr == *cuda:zero* ]]
}
