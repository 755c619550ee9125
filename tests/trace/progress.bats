#!/usr/bin/env bats
# What a long compile shows.
# shellcheck disable=SC2154 # bats sets $stderr
bats_require_minimum_version 1.5.0

# A compile that takes over a second.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    printf '#!/bin/sh\nsleep 1.3\nexec %s "$@"\n' "$(command -v clang-22)" >clang-22
    chmod +x clang-22
    echo 'kernel void k(void) {}' >k.cl
    export PATH=$PWD:$BUILD/bin:$PATH FALX_CACHE_DIR=$PWD/cache
}

@test "a terminal shows the seconds, and is left clean" {
    run -0 script -qec 'falx compile k.cl -o k.falx' /dev/null </dev/null
    [[ $output == $'\r'"compiling: 1 s"*$'\r\033[K' ]]
    [ -s k.falx ]
}

@test "anything else gets nothing" {
    run -0 --separate-stderr falx compile k.cl -o k.falx
    [ -z "$output$stderr" ]
}
