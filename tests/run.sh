#!/usr/bin/env bash
# Installs what is missing, then runs the checks and tests.
#
#   tests/run.sh                            format, lints, types, unit and property tests, real agents, the window
#   tests/run.sh --quick                    the unit tests and a few real agents, for the inner loop
#   tests/run.sh --full [FILE...]           for a release: also the repeats in cmux, the giants, and other tmux versions
#   tests/run.sh FILE...                    only these test files; Node's test options may come first
#   tests/run.sh --agent VERSION [FILE...]  the real-agent tests, on any npm version of Claude Code
#   tests/run.sh --newest claude|codex|cmux the contract tests, on the newest release of that program
#   tests/run.sh --tmux VERSION [FILE...]   the tests of tmux, on a version from conda-forge or on a program's path
#   tests/run.sh --upgrade                  an upgrade from the latest release's own program, built from git
#   tests/run.sh --static                   the tests of hosts, with the static command line at both ends
#   tests/run.sh --probe                    the report of `doctor --probe`, beside a real agent in cmux's daemon
#   tests/run.sh --matrix [ROUTE] [MUX]     the crash matrix
#   tests/run.sh --soak [CYCLES] [SEED]     the soak
#   tests/run.sh --codex MODE --matrix|--soak ...   either of those on Codex, in the mode `daemon` or `embedded`
#   tests/run.sh --older-codex              the tests of Codex, on a release that is a month older
#   tests/run.sh --fuzz [CASES]             the parsers' and the state machine's properties, on a new seed
#   tests/run.sh --bench [NAME...]          the benchmarks of tests/bench, on a release build
#   tests/run.sh --figures                  every figure of docs/figures.md, which takes hours
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

cargo_flags=(--locked --features pause-points)
# The trials' seed. It changes with each commit, and a failure can still be repeated.
seed=${SELFCYCLE_SEED:-$((16#$(git rev-parse --short=6 HEAD 2>/dev/null || echo 1) % 1000000))}
suite=usual
oldest_tmux=3.2a
latest_release=0ee7365
release_folder=$PWD/target/releases/$latest_release

# Only the window's tests need the app, and with it Tauri and the desktop's packages.
prepare() {
  need_cli
  need_sandbox
  need_tests
  if [ "$1" = app ]; then
    need_app
    need_desktop
  else
    cargo_flags+=(--no-default-features)
  fi
}

# Ends a step that hangs. macOS has no `timeout`.
within_minutes() {
  perl -e 'alarm 60 * shift; exec @ARGV or die "$ARGV[0]: $!\n"' "$@"
}

sandboxed() {
  cargo build "${cargo_flags[@]}"
  tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built debug)" SELFCYCLE_SUITE="$suite" SELFCYCLE_SEED="$seed" "$@"
}

# Files, and before them any variables for the sandbox or options for Node.
node_tests() {
  local variables=()
  while [[ $1 == *=* && $1 != -* ]]; do
    variables+=("$1")
    shift
  done
  if [[ $1 == -* ]]; then
    sandboxed ${variables[@]+"${variables[@]}"} node --test --test-concurrency=4 --test-reporter=spec "$@"
  else
    sandboxed ${variables[@]+"${variables[@]}"} node tests/rig/runner.js "$@"
  fi
}

chosen_files() {
  if [[ $* == *window/* ]]; then prepare app; else prepare cli; fi
  node_tests "$@"
}

benchmarks() {
  local name missed=0
  [ $# != 0 ] || set -- cycles hold codex fleet parking app hosts log agents history transcripts week release
  cargo build --release --locked
  [[ " $* " != *" release "* ]] || build_release release --release
  for name; do
    tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built release)" SELFCYCLE_ON_DISK=1 \
      SELFCYCLE_RELEASED="$release_folder/target/release" node "tests/bench/$name.js" || missed=1
  done
  return $missed
}

# On the program that people run.
soak() {
  cargo build --release --locked --no-default-features
  tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built release)" node tests/trials/run.js soak "$@"
}

on_agent() {
  local folder=$PWD/target/agents/${1:?name a version of Claude Code, or latest}
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "@anthropic-ai/claude-code@$1"
  echo "On Claude Code $(node -p "require('$folder/node_modules/@anthropic-ai/claude-code/package.json').version"):"
  shift
  [ $# != 0 ] || set -- tests/e2e/*.test.js
  node_tests SELFCYCLE_AGENT="$folder/node_modules/@anthropic-ai/claude-code" "$@"
}

on_newest() {
  local folder=$PWD/target/newest/${1:-}
  suite=full
  case "${1:-}" in
    claude) on_agent latest tests/e2e/{contract,refresh,send,compact,pause,message,dialogs,setup}.test.js ;;
    codex)
      npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error @openai/codex@latest
      npm list --prefix "$folder"
      node_tests SELFCYCLE_CODEX_PACKAGE="$folder/node_modules/@openai/codex" tests/e2e/codex*.test.js
      ;;
    cmux)
      rm -rf "$folder"
      python3 -m pip install --target "$folder" cmux
      node_tests SELFCYCLE_CMUX_PACKAGE="$folder" --test-name-pattern="cmux daemon" tests/e2e/{contract,cmux-daemon}.test.js
      ;;
    *) fail "name claude, codex or cmux" ;;
  esac
}

# Prints the path of that version of tmux, or of the `newest`.
tmux_program() {
  local folder=$PWD/target/tmux/$1 package=tmux=$1
  [[ $1 != */* ]] || { echo "$1" && return; }
  [ "$1" != newest ] || package=tmux
  if [ ! -x "$folder/bin/tmux" ]; then
    command -v micromamba >/dev/null || fail "other versions of tmux come from conda-forge; install micromamba"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$package" >&2 || exit
  fi
  echo "$folder/bin/tmux"
}

on_tmux() {
  local program oldest
  program=$(tmux_program "${1:?name a version of tmux, newest, or the path of a tmux}")
  oldest=$(tmux_program $oldest_tmux)
  shift
  [ $# != 0 ] || set -- tests/e2e/{contract,tmux,restore,send,send-holds}.test.js
  echo "On $("$program" -V):"
  SELFCYCLE_TMUX=$program node_tests SELFCYCLE_NO_CMUX=1 SELFCYCLE_OLDEST_TMUX="$oldest" "$@"
}

# Builds the latest release's command line from git. Takes the profile's folder, and Cargo's flags.
build_release() {
  [ ! -x "$release_folder/target/$1/selfcycle" ] || return 0
  git cat-file -e "$latest_release^{commit}" || fail "this builds release $latest_release; run \`git fetch --unshallow\`"
  mkdir -p "$release_folder"
  git archive "$latest_release" | tar -x -C "$release_folder"
  (cd "$release_folder" && cargo build --locked --no-default-features --target-dir target "${@:2}")
}

from_release() {
  build_release debug --features pause-points
  node_tests SELFCYCLE_RELEASED="$release_folder/target/debug/selfcycle" tests/upgrade/*.test.js
}

# A release build has no pause points, so this leaves out the tests that need one.
static_build() {
  local program
  program=$(scripts/build-static.sh)
  tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(dirname "$program")" node --test --test-reporter=spec \
    --test-name-pattern="takes each command|one sweep|after the link is cut" tests/e2e/host*.test.js
}

quick() {
  PROPTEST_CASES=500 PROPTEST_RNG_SEED=$seed within_minutes 10 cargo test --quiet --workspace "${cargo_flags[@]}"
  npm_packages ui
  (cd ui && within_minutes 5 npm run --silent test)
  node_tests SELFCYCLE_NO_CMUX=1 tests/e2e/{contract,cli,refresh}.test.js
}

checks() {
  local generated
  cargo fmt --all --check
  shellcheck --external-sources .ci/run run.sh scripts/*.sh tests/run.sh tests/rig/*.sh
  cargo clippy --workspace --all-targets "${cargo_flags[@]}" -- -D warnings
  # What `run.sh --headless` and an installation without the app build.
  cargo build "${cargo_flags[@]}" --no-default-features

  generated=$(mktemp -d)
  TS_RS_EXPORT_DIR=$generated within_minutes 20 cargo test --workspace "${cargo_flags[@]}"
  diff -r "$generated" ui/src/bindings || fail "the UI's types are out of date; run \`cargo test\` and commit them"
  rm -r "$generated"
  (cd ui && npm run --silent lint && npm run --silent check && within_minutes 5 npm run --silent test)
}

everything() {
  prepare app
  checks
  node_tests tests/e2e/*.test.js tests/window/*.test.js
}

# Goes on after a miss, so that one run gives them all.
figures() {
  local options missed=0
  for options in --bench --matrix "--codex daemon --matrix" "--codex embedded --matrix" "--soak 10000" "--fuzz 30000" --quick ""; do
    echo "== tests/run.sh $options"
    # shellcheck disable=SC2086 # Each option is a word.
    time tests/run.sh $options || missed=1
  done
  return $missed
}

full() {
  suite=full
  if [ $# != 0 ]; then
    chosen_files "$@"
  else
    everything
    from_release
    on_tmux $oldest_tmux
    on_tmux newest
  fi
}

case "${1:-}" in
  --bench) prepare app ;;
  --quick | --guides | --agent | --newest | --tmux | --upgrade | --static | --probe | --matrix | --soak | --codex | --older-codex | --fuzz) prepare cli ;;
esac
case "${1:-}" in
  "") everything ;;
  --quick) quick ;;
  --full) full "${@:2}" ;;
  --bench) benchmarks "${@:2}" ;;
  --figures) figures ;;
  --agent) on_agent "${@:2}" ;;
  --newest) on_newest "${2:-}" ;;
  --tmux) on_tmux "${@:2}" ;;
  --guides) node_tests SELFCYCLE_WRITE_GUIDES=1 tests/e2e/guides.test.js ;;
  --upgrade) from_release ;;
  --static) static_build ;;
  --probe) sandboxed node tests/trials/probe.js ;;
  --matrix) sandboxed node tests/trials/run.js matrix "${@:2}" ;;
  --soak) soak "${@:2}" ;;
  --codex) sandboxed SELFCYCLE_CODEX="${2:?name a mode}" node tests/trials/run.js "${3#--}" "${@:4}" ;;
  --older-codex) suite=full node_tests SELFCYCLE_OLDER_CODEX=1 tests/e2e/codex*.test.js ;;
  --fuzz) PROPTEST_CASES=${2:-200000} cargo test --workspace "${cargo_flags[@]}" ;;
  *) chosen_files "$@" ;;
esac
