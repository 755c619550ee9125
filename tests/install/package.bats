#!/usr/bin/env bats
# The Debian package. bare-debian installs it for real.
bats_require_minimum_version 1.5.0

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cpack --config "$BUILD/CPackConfig.cmake" -B . -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd
}

@test "it depends on what falx links and on what falx starts, and on no development package" {
    depends=", $(dpkg-deb --field falx_*.deb Depends),"
    echo "$depends"
    for package in libc6 libllvm22 libjansson4 clang-22 binutils libsleef3; do
        [[ $depends == *", $package"[,\ ]* ]]
    done
    [[ $depends != *-dev* ]]
}

@test "it offers libfalx to other packages, and keeps the door to itself" {
    [ "$(dpkg-deb --info falx_*.deb shlibs | cut -d' ' -f1)" = libfalx ]
}

@test "its files run the demo" {
    dpkg-deb --extract falx_*.deb files
    FALX_CACHE_DIR=$PWD/cache ONEAPI_DEVICE_SELECTOR=native_cpu:0 files/usr/bin/falx demo 128
}
