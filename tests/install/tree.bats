#!/usr/bin/env bats
# An install, which is then moved.
bats_require_minimum_version 1.5.0

setup_file() {
    export root tree="$BATS_FILE_TMPDIR/moved here"
    root=$(realpath "$BATS_TEST_DIRNAME/../..")
    cmake --install "$BUILD" --prefix "$BATS_FILE_TMPDIR/first" >/dev/null
    mv "$BATS_FILE_TMPDIR/first" "$tree"
    # An empty cache makes the copy use its own compiler.
    export FALX_CACHE_DIR=$BATS_FILE_TMPDIR/cache ONEAPI_DEVICE_SELECTOR=native_cpu:0
}

setup() { cd "$BATS_TEST_TMPDIR" || return; }

@test "its command runs the demo, on its own library" {
    [[ $(ldd "$tree/bin/falx") == *"$tree/"* ]]
    run -0 "$tree/bin/falx" demo 128
    [[ $output == *native_cpu:0* ]]
}

@test "it serves pkg-config, by the manual's commands" {
    ln -s "$tree" prefix
    cp "$root/examples/first.c" .
    grep -A1 '^export PKG_CONFIG_PATH' "$root/docs/install.md" | PREFIX=$PWD/prefix bash -e
    [ "$(./first)" = "native_cpu:0 says 42" ]
}

@test "it serves find_package" {
    cmake -S "$BATS_TEST_DIRNAME/user" -B . -G Ninja -DCMAKE_PREFIX_PATH="$tree"
    cmake --build .
    ./poisson 128
}

@test "nothing in it leads to the checkout or to where it was" {
    # shellcheck disable=SC2016 # the loader's own variable
    find "$tree" -type f -exec readelf -d {} + 2>/dev/null |
        sed -nE 's/.*(RPATH|RUNPATH).*\[(.*)\]/\2/p' | tr : '\n' |
        grep -v '^$ORIGIN' >outside || true
    find "$tree" -lname '/*' >>outside
    grep -rlIF -e "$root" -e "$BUILD" -e "$BATS_FILE_TMPDIR" "$tree" >>outside || true
    diff /dev/null outside
}

@test "the library has a soname, and needs only libc and libm" {
    run -0 objdump -p "$tree/lib/libfalx.so"
    [ "$(awk '$1 == "SONAME" { print $2 }' <<<"$output")" = libfalx.so.0 ]
    [ -z "$(awk '$1 == "NEEDED" && $2 !~ /^(lib[cm]\.so|ld-linux)/' <<<"$output")" ]
}

@test "it exports exactly what the headers declare, each with a version" {
    gcc -fsyntax-only -aux-info declarations -I"$tree/include" -x c "$tree/include/falx/native.h"
    sed -nE 's/.* extern [^(]*\b(falx_\w+) \(.*/\1@@FALX/p' declarations | sort >declared
    grep -qx falx_launch@@FALX declared
    nm -D --defined-only "$tree/lib/libfalx.so" | awk '$2 != "A" { print $3 }' |
        sed -E 's/@@FALX_[0-9.]+$/@@FALX/' | sort | diff declared -
}

@test "the man page covers every command, and every variable that falx reads" {
    page=$(zcat "$tree/share/man/man1/falx.1.gz")
    [[ $page == *NAME*"falx - "* ]]
    commands=$("$tree/bin/falx" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')
    variables=$(grep -rhoE '"FALX_[A-Z_]+"' "$root/src" | tr -d '"')
    [[ $commands == *devices* && $variables == *FALX_THREADS* ]]
    for command in $commands; do [[ $page == *"falx $command"* ]] || missing+=" $command"; done
    for variable in $variables; do [[ $page == *"$variable"* ]] || missing+=" $variable"; done
    echo "missing:$missing" && [ -z "$missing" ]
}

@test "its command runs a SYCL program, on its own door" {
    [ -e "$BUILD/examples/sycl" ] || skip "'make sycl' builds one"
    run -0 env -u ONEAPI_DEVICE_SELECTOR LD_DEBUG=files "$tree/bin/falx" exec "$BUILD/examples/sycl"
    [[ $output == *"init: $tree/lib/falx/oneapi-"* && $output == *"says 3.14159"* ]]
}
