#!/usr/bin/env bash
# Type-checks and lints the macOS code, tests included, on any system. It links nothing, so it needs no Apple SDK.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

target=aarch64-apple-darwin
has_target() { [ -d "$(rustc --print target-libdir --target $target)" ]; }

if ! has_target && ! rustup target add $target; then
  command -v micromamba >/dev/null || fail "Rust's $target target is needed; install it, or micromamba so that we can"
  version=$(rustc --version | cut -d' ' -f2)
  toolchain=$PWD/target/macos-toolchain-$version
  [ -x "$toolchain/bin/cargo" ] ||
    micromamba create --yes --quiet --prefix "$toolchain" --channel conda-forge "rust=$version" "rust-std-$target=$version"
  PATH=$toolchain/bin:$PATH
fi

npm_packages ui
# Build scripts would compile C for the target, which a check never links.
[ "$(uname)" = Darwin ] || export CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true
cargo clippy --workspace --all-targets --locked --features pause-points --target $target --target-dir target/macos \
  -- -D warnings
