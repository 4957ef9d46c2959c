#!/usr/bin/env bash
# Builds the command line as one static file, which runs on any Linux with this machine's kind of processor.
# Prints that file's path.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

[ "$(uname)" = Linux ] || fail "a static build is for Linux, and is made there; each release has one"
need_cli >&2
# With a target named, the flag does not reach the build scripts, which cannot be static.
target=$(rustc --print host-tuple)
RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --no-default-features --target "$target"

program=$(built "$target/release")/selfcycle
! readelf --dynamic "$program" | grep -q NEEDED || fail "$program still needs a shared library"
echo "$program"
