#!/usr/bin/env bash
# Installs what is missing, builds Selfcycle and opens its window.
#
#   ./run.sh            on your own tmux panes
#   ./run.sh --sandbox  on a few throw-away agents, with no account and no network
set -euo pipefail
cd "$(dirname "$0")"
. scripts/prerequisites.sh

case "${*:-}" in
  "" | --sandbox) ;;
  -h | --help) exec sed -n '2,5s/^# \{0,1\}//p' run.sh ;;
  *) fail "unknown option $*; the only one is --sandbox" ;;
esac

need_app
cargo build --release --locked
programs=$(built release)
[ "$(uname)" = Darwin ] || [ -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ] ||
  fail "there is no display to open the window on; the command line works without one: $programs/selfcycle"

if [ $# = 0 ]; then
  echo "The command line is $programs/selfcycle"
  exec "$programs/selfcycle-app"
fi

need_sandbox
# The display is all that the sandbox shares with you.
shared=(SELFCYCLE_PROGRAMS="$programs")
[ -z "${DISPLAY:-}" ] || shared+=(DISPLAY="$DISPLAY" XAUTHORITY="${XAUTHORITY:-$HOME/.Xauthority}")
case "${WAYLAND_DISPLAY:-}" in
  "") ;;
  /*) shared+=(WAYLAND_DISPLAY="$WAYLAND_DISPLAY") ;;
  *) shared+=(WAYLAND_DISPLAY="$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY") ;;
esac
exec tests/rig/sandbox.sh "${shared[@]}" node tests/rig/demo.js
