#!/usr/bin/env bats
# Each public header stands alone, in every standard and under strict warnings.
bats_require_minimum_version 1.5.0

include=$BATS_TEST_DIRNAME/../../include
strict=(-fsyntax-only -I"$include" -Wall -Wextra -Werror -pedantic-errors -Wconversion -Wshadow
    -Wsign-conversion -Wcast-qual -Wundef -Wredundant-decls)

# each_header COMPILER LANGUAGE STANDARD...
each_header() {
    cd "$BATS_TEST_TMPDIR" || return
    for header in "$include"/falx/*.h; do
        printf '#include <falx/%s>\n' "${header##*/}"{,} >"${header##*/}.unit"
    done
    for standard in "${@:3}"; do "$1" -x "$2" -std="$standard" "${strict[@]}" ./*.unit; done
}

@test "as C11 to C23" {
    each_header gcc c c11 c17 c2x
    each_header clang-22 c c11 c17 c23
}

@test "as C++11 to C++23" {
    each_header g++ c++ c++11 c++17 c++23
    each_header clang-22 c++ c++11 c++17 c++23
}

@test "a program that uses the macros is as clean" {
    for compiler in gcc clang-22; do
        for standard in c11 c2x; do
            $compiler -std=$standard "${strict[@]}" "$include/../examples/first.c"
        done
    done
}
