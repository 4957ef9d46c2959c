#!/usr/bin/env bash
# Builds this system's package, with both programs, into target/release/bundle: a .deb, or a .dmg with the app.
#
#   scripts/package.sh --app            on a Mac, the app with no .dmg
#   scripts/package.sh --target TRIPLE  on a Mac, for the other kind of Mac, into target/TRIPLE/release/bundle
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

bundles=app,dmg
target=()
case "${1:-}" in
  "") ;;
  --app) bundles=app ;;
  --target) target=(--target "${2:?name a target, such as x86_64-apple-darwin}") ;;
  *) fail "unknown option $1; use --app or --target" ;;
esac

need_app
cargo build --release --locked ${target[@]+"${target[@]}"}
# The manual is written by a program that runs here.
[ ${#target[@]} = 0 ] || cargo build --release --locked --no-default-features

cli=$(built release)/selfcycle
mkdir -p target/share
for shell in bash fish zsh; do
  "$cli" completions "$shell" >"target/share/selfcycle.$shell"
done
rm -rf target/share/man1
"$cli" manual --write-to target/share/man1
gzip -9n target/share/man1/*.1

if [ "$(uname)" != Darwin ]; then
  bundles=deb
  # We do not link it, but the bundler looks for it in any app with a tray, and makes it a dependency.
  debian_packages libayatana-appindicator3-dev
fi
# Without the feature, the bundler takes the command line for the app, since that has the package's name.
npx --yes @tauri-apps/cli@2.13.1 bundle --features desktop --bundles "$bundles" ${target[@]+"${target[@]}"}

if [ "$bundles" = deb ]; then
  for package in "$(built release)"/bundle/deb/*.deb; do
    unpacked=$(mktemp -d)
    dpkg-deb --raw-extract "$package" "$unpacked/root"
    sed -i -E 's/libayatana-appindicator3-1, |, libayatana-appindicator3-1$//' "$unpacked/root/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$unpacked/root" "$package"
    rm -r "$unpacked"
  done
fi
