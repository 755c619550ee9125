#!/bin/sh
# figures.sh [RUN.json...]: rewrites the tables and charts in docs/ from runs of `falx bench --json`.
# With no file it makes a run first, and keeps it as bench.json in the build tree, $BUILD.
set -eu
root=$(dirname "$0")/..
build=${BUILD:-$root/build}

tools=$("$root/scripts/python-tools" "$build" matplotlib==3.11.2)
if [ $# = 0 ]; then
    set -- "$build/bench.json"
    "$build/bin/falx" bench --json >"$1"
fi
exec "$tools/bin/python" "$root/bench/figures.py" "$@"
