#!/usr/bin/env bats
# The scripts behind the Makefile.
bats_require_minimum_version 1.5.0

setup() {
    root=$(realpath "$BATS_TEST_DIRNAME/../..")
    cd "$BATS_TEST_TMPDIR" || return
}

@test "check-layers passes includes that point down, and names those that do not" {
    mkdir -p src/{cli,core,base,backends/cuda} include examples bench
    printf '#include "base/util.h"\n#include "../base/util.h"\n' >src/core/good.c
    printf '#include "%s.h"\n' backends/backend backends/cuda/api compiler/protocol >src/backends/cuda/good.c
    "$root/scripts/check-layers" .

    echo '#include "core/object.h"' >src/base/up.c
    echo '#include "base/util.h"' >src/cli/private.c
    echo '#include "../core/object.h"' >src/base/sly.c
    echo '#include "../cpu/cpu.h"' >src/backends/cuda/sideways.c
    echo '#include "compiler/llvm.h"' >src/core/nosy.c
    echo '#include "core/queue.h"' >bench/side.cpp
    run -1 "$root/scripts/check-layers" .
    [ ${#lines[@]} = 6 ]
    [[ $output == *"sideways.c:1: "*"only cpu may"* && $output == *"nosy.c:1: "*"private to the compiler"* ]]
    [[ $output == *"src/base/up.c:1: core/object.h: base lies below core"* ]]
    [[ $output == *"src/cli/private.c:1: "*"only the public API"* ]]
}

# pretend USER_ID [LACKING]: makes a PATH on which only these packages are lacking, by default bats
# and jq. There apt has the suites in $SUITES and no LLVM 22, and apt-get and sh only echo.
pretend() {
    mkdir bin
    for tool in awk dirname echo env grep sort xargs; do ln -s "$(type -P $tool)" bin; done
    stub() { printf '#!/bin/sh\n%s\n' "$2" >"bin/$1" && chmod +x "bin/$1"; }
    stub id "echo $1"
    stub sh 'echo "ran sh $*"'
    stub apt-cache 'exit 100'
    # shellcheck disable=SC2016
    stub apt-get 'if [ $1 = indextargets ]; then printf "%s\n" $SUITES; else echo "ran apt-get $*"; fi'
    stub dpkg-query "case \"\$*\" in ${2:-*bats | *jq}) exit 1 ;; esac; echo installed"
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

@test "need-packages adds the archive that has LLVM 22 only where it is lacking" {
    pretend 0 '*clang-22'
    run -0 env PATH="$PWD/bin" SUITES=bookworm "$root/scripts/need-packages" build
    [[ $output == *"ran sh -c echo 'deb "*" bookworm-security main' > "*"ran apt-get install "* ]]
    for suites in "bookworm bookworm-security" trixie; do
        run -0 env PATH="$PWD/bin" SUITES="$suites" "$root/scripts/need-packages" build
        [[ $output == "Installing: clang-22"* && $output != *security* ]]
    done
}

@test "without root or sudo, need-packages names that archive too" {
    pretend 1000 '*clang-22'
    run -1 env PATH="$PWD/bin" SUITES=bookworm "$root/scripts/need-packages" build
    [[ ${lines[1]} == *" bookworm-security main' > /etc/apt/"* && $output != *ran* ]]
}
