#!/usr/bin/env bash
# Builds this system's package, with both programs, into target/release/bundle: a .deb, or a .dmg with the app.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

need_app
cargo build --release --locked

cli=$(built release)/selfcycle
mkdir -p target/share
for shell in bash fish zsh; do
  "$cli" completions "$shell" >"target/share/selfcycle.$shell"
done
rm -rf target/share/man1
"$cli" manual --write-to target/share/man1
gzip -9n target/share/man1/*.1

bundles=app,dmg
if [ "$(uname)" != Darwin ]; then
  bundles=deb
  # We do not link it, but the bundler looks for it in any app with a tray, and makes it a dependency.
  debian_packages libayatana-appindicator3-dev
fi
npx --yes @tauri-apps/cli@2.13.1 bundle --bundles "$bundles"

if [ "$bundles" = deb ]; then
  for package in "$(built release)"/bundle/deb/*.deb; do
    unpacked=$(mktemp -d)
    dpkg-deb --raw-extract "$package" "$unpacked/root"
    sed -i 's/, libayatana-appindicator3-1//' "$unpacked/root/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$unpacked/root" "$package"
    rm -r "$unpacked"
  done
fi
