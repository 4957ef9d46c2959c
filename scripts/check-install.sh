#!/usr/bin/env bash
# Installs the last commit with `cargo install --git`, and has what it installed refresh a real agent.
# With the path of a `selfcycle`, such as the static one, has a copy of that program do so instead.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

need_sandbox
need_tests
# Not in /tmp, which may be small, or forbid programs.
root=$(mktemp -d /var/tmp/selfcycle.XXXXXX)
trap 'rm -rf "$root"' EXIT
if [ $# = 0 ]; then
  need_app
  repository=$PWD
  (cd "$root" && cargo install --git "file://$repository" --locked --root "$root" selfcycle)
  "$root/bin/selfcycle-app" --version
else
  mkdir "$root/bin" && cp "$1" "$root/bin/selfcycle"
fi
tests/rig/refresh-with.sh "$root/bin"
