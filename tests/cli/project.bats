#!/usr/bin/env bats
# The install, and the scripts behind the Makefile.
bats_require_minimum_version 1.5.0

setup() {
    root=$(realpath "$BATS_TEST_DIRNAME/../..")
    cd "$BATS_TEST_TMPDIR" || return
}

# An empty cache makes the copy use its own compiler.
install_and_move() {
    cmake --install "$BUILD" --prefix first >/dev/null
    mv first "$1"
    export FALX_CACHE_DIR=$PWD/cache
}

@test "a moved install serves pkg-config, and its command runs" {
    install_and_move moved
    read -ra flags <<<"$CFLAGS $(PKG_CONFIG_PATH=moved/lib/pkgconfig pkg-config --cflags --libs falx)"
    "$CC" "$root/examples/first.c" "${flags[@]}" -o first
    [[ $(LD_LIBRARY_PATH=moved/lib:$LD_LIBRARY_PATH ./first) == *"says 42" ]]
    [[ $(ldd moved/bin/falx) == *"$PWD/moved/"* ]]
    moved/bin/falx devices
}

@test "a moved install serves find_package" {
    install_and_move "moved here"
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(falx 0.1 REQUIRED)
add_executable(first "$root/examples/first.c")
target_link_libraries(first falx::falx)
END
    cmake -B user -G Ninja -DCMAKE_PREFIX_PATH="$PWD/moved here"
    cmake --build user
    [[ $(user/first) == *"says 42" ]]
}

@test "check-layers passes includes that point down, and names those that do not" {
    mkdir -p src/{cli,core,base} include examples bench
    printf '#include "base/util.h"\n#include "../base/util.h"\n' >src/core/good.c
    "$root/scripts/check-layers" .

    echo '#include "core/object.h"' >src/base/up.c
    echo '#include "base/util.h"' >src/cli/private.c
    echo '#include "../core/object.h"' >src/base/sly.c
    run -1 "$root/scripts/check-layers" .
    [ ${#lines[@]} = 3 ]
    [[ $output == *"src/base/up.c:1: core/object.h: base lies below core"* ]]
    [[ $output == *"src/cli/private.c:1: "*"only the public API"* ]]
}

# pretend USER_ID: makes a PATH on which only bats and jq are lacking, and apt-get only echoes.
pretend() {
    mkdir bin
    for tool in awk dirname echo env grep sort xargs; do ln -s "$(type -P $tool)" bin; done
    printf '#!/bin/sh\necho %s\n' "$1" >bin/id
    printf '#!/bin/sh\necho "ran apt-get $*"\n' >bin/apt-get
    printf '#!/bin/sh\ncase "$*" in *bats | *jq) exit 1 ;; esac; echo installed\n' >bin/dpkg-query
    chmod +x bin/{id,apt-get,dpkg-query}
}

@test "need-packages installs only what is lacking" {
    pretend 0
    run -0 env PATH="$PWD/bin" "$root/scripts/need-packages" build
    [ -z "$output" ]
    run -0 env PATH="$PWD/bin" "$root/scripts/need-packages" build test
    [[ $output == "Installing: bats jq"*"ran apt-get install "*" --no-remove bats jq" ]]
}

@test "without root or sudo, need-packages says what to install" {
    pretend 1000
    run -1 env PATH="$PWD/bin" "$root/scripts/need-packages" build test
    [[ $output == *"apt-get install --no-install-recommends bats jq" ]]
    [[ $output != *"ran apt-get"* ]]
}
