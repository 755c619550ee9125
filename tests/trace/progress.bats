#!/usr/bin/env bats
# What a long compile shows.
# shellcheck disable=SC2154 # bats sets $stderr
bats_require_minimum_version 1.5.0

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    echo 'kernel void k(void) {}' >k.cl
    export PATH=$PWD:$BUILD/bin:$PATH FALX_CACHE_DIR=$PWD/cache
}

# delay_clang COMMAND: a compile starts by running the command.
delay_clang() {
    printf '#!/bin/sh\n%s\nexec %s "$@"\n' "$1" "$(command -v clang-22)" >clang-22
    chmod +x clang-22
}

@test "a terminal shows the seconds, and is left clean" {
    delay_clang "timeout 60 sh -c 'until grep -q \"compiling: 1 s\" $PWD/screen; do sleep 0.1; done'"
    run -0 script -qefc 'falx compile k.cl -o k.falx' screen </dev/null
    [[ $output == $'\r'"compiling: 1 s"*$'\r\033[K' ]]
    [ -s k.falx ]
}

@test "anything else gets nothing" {
    delay_clang 'sleep 1.3'
    run -0 --separate-stderr falx compile k.cl -o k.falx
    [ -z "$output$stderr" ]
}
