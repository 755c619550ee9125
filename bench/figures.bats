#!/usr/bin/env bats
# figures.sh turns runs into tables and charts. It needs PyPI, so this is not among the tests.
bats_require_minimum_version 1.5.0

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    printf '%s\n' before '<!-- figures: workloads native_cpu -->' old '<!-- end -->' \
        '<!-- figures: workloads cuda -->' kept '<!-- end -->' >page.md
    jq -n '[["dot", "A", 2, 8], ["dot", "B", 2, 32], ["scan", "A", 4000, 1000]] |
           map({name: .[0], peer: .[1], falx_cost: .[2], peer_cost: .[3], suite: "workloads", unit: "us",
                device: "native_cpu:0", device_name: "Chip", compute_units: 2, scale: 1})' >run.json
}

figures() { "$BATS_TEST_DIRNAME/figures.sh" --pages . "$@"; }

# shellcheck disable=SC2016 # the backquotes are Markdown's
@test "a run fills its own places, and gives the same files again" {
    figures run.json
    grep -Fx '| `dot` | us | 2.00 | 8.00 | 32.0 | 4.00x |' page.md
    grep -Fx '| `scan` | us | 4,000 | 1,000 | - | 0.250x |' page.md
    grep -F 'mean is **1.00x**, and the worst is `scan` at 0.250x.' page.md
    [ "$(grep -x 'before\|old\|kept' page.md | xargs)" = "before kept" ]
    grep -F '>4.00x<' workloads-native_cpu.svg

    sums=$(cksum page.md ./*.svg)
    figures run.json
    [ "$(cksum page.md ./*.svg)" = "$sums" ]
}

@test "a run of some rows does not replace a table of more" {
    figures run.json
    sum=$(cksum page.md)
    jq '.[:2]' run.json >part.json
    run -0 figures part.json
    [[ $output == *"stays, since the run lacks scan."* ]]
    [ "$(cksum page.md)" = "$sum" ]
}

@test "a file that is no run at the usual size is refused, and nothing changes" {
    jq 'map(.scale = 10)' run.json >scaled.json
    sum=$(cksum page.md)
    for file in scaled.json page.md absent.json; do
        run -1 figures run.json "$file"
        [[ $output == "cannot use $file "* ]]
    done
    [ "$(cksum page.md)" = "$sum" ]
}
