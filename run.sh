#!/usr/bin/env bash
# Installs what is missing, then builds and starts Selfcycle.
#
#   ./run.sh             the app, on your own cmux and tmux panes
#   ./run.sh --sandbox   the app, on a few throw-away agents, with no account and no network
#   ./run.sh --headless  `selfcycle watch`, rebuilt and rerun at each config change or `selfcycle relaunch`
set -euo pipefail
cd "$(dirname "$0")"
. scripts/prerequisites.sh

case "${*:-}" in
  "" | --sandbox | --headless) ;;
  -h | --help) exec sed -n '2,6s/^# \{0,1\}//p' run.sh ;;
  *) fail "unknown option $*; use --sandbox or --headless" ;;
esac

if [ "${1:-}" = --headless ]; then
  need_cli
  build="cargo build --release --locked --no-default-features --bin selfcycle"
  $build
  cli=$(built release)/selfcycle
  # `watch` does not start on a bad config, so that is waited out too.
  exec "$cli" supervise --check "$build && $(printf %q "$cli") status >/dev/null" -- "$cli" watch
fi

if [ $# = 0 ] && [ "$(uname)" = Darwin ]; then
  # Only a bundle can post notifications under its own name.
  scripts/package.sh --app
  bundle=$(built release)/bundle/macos/Selfcycle.app
  echo "The command line is $bundle/Contents/MacOS/selfcycle"
  # `open` passes on this pane's access to cmux. With -n it does so even if the app is running.
  exec open -n "$bundle"
fi

need_app
cargo build --release --locked
programs=$(built release)
[ "$(uname)" = Darwin ] || [ -n "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ] ||
  fail "there is no display to open the window on; use ./run.sh --headless, or the command line: $programs/selfcycle"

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
