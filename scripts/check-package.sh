#!/usr/bin/env bash
# Installs the .deb into a minimal Debian root, where it has only what it asks for, and has it refresh a real agent.
# Run scripts/package.sh first. It needs root, to make and enter that folder.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

[ "$(id -u)" = 0 ] || fail "a Debian root can only be made as root; run this with sudo"
packages=("$(built release)"/bundle/deb/*.deb)
[ -e "${packages[0]}" ] || fail "there is no .deb; build it with scripts/package.sh"
need_sandbox
debian_packages debootstrap

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase bookworm "$root" >/dev/null
cp "${packages[0]}" "$root/selfcycle.deb"
cp "$(node -p process.execPath)" "$root/usr/local/bin/node"
mkdir "$root/tests"

# The mounts are in a namespace of their own, so they are gone before the folder is removed.
# shellcheck disable=SC2016 # The inner shell expands these.
unshare --mount sh -ec '
  mount --bind "$0" "$0"
  mount --rbind /dev "$0/dev"
  mount -t proc none "$0/proc"
  mount --bind -o ro tests "$0/tests"
  exec chroot "$0" env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin DEBIAN_FRONTEND=noninteractive bash -s' "$root" <<'INSIDE'
set -euo pipefail
install() { apt-get install -qq -y --no-install-recommends "$@" </dev/null >/dev/null; }
apt-get update -qq
install /selfcycle.deb
# Before the sandbox's packages, which could hide a missing one.
if ldd /usr/bin/selfcycle /usr/bin/selfcycle-app | grep "not found"; then exit 1; fi
if dpkg-deb --field /selfcycle.deb Depends | grep appindicator; then exit 1; fi
grep -x Exec=selfcycle-app /usr/share/applications/Selfcycle.desktop
install git iproute2 procps tmux
tests/rig/refresh-with.sh /usr/bin
INSIDE
