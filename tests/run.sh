#!/usr/bin/env bash
# Installs what is missing, then runs every check and test.
#
#   tests/run.sh                            format, lints, types, unit and property tests, real agents, the window
#   tests/run.sh FILE...                    only these test files; Node's test options may come first
#   tests/run.sh --agent VERSION [FILE...]  the real-agent tests, on any npm version of Claude Code
#   tests/run.sh --matrix [ROUTE]           the crash matrix
#   tests/run.sh --soak [CYCLES] [SEED]     the soak
#   tests/run.sh --fuzz [CASES]             the parsers' and the state machine's properties, on a new seed
#   tests/run.sh --bench [NAME...]          the benchmarks of tests/bench, on a release build
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

need_app
need_sandbox
need_tests

cargo_flags=(--locked --features pause-points)

sandboxed() {
  cargo build "${cargo_flags[@]}"
  tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built debug)" "$@"
}
node_test=(node --test --test-concurrency=2 --test-reporter=spec)

benchmarks() {
  local name missed=0
  [ $# != 0 ] || set -- cycles fleet app
  cargo build --release --locked
  for name; do
    tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built release)" node "tests/bench/$name.js" || missed=1
  done
  return $missed
}

on_agent() {
  local folder=$PWD/target/agents/${1:?name a version of Claude Code, or latest}
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel=error "@anthropic-ai/claude-code@$1"
  shift
  [ $# != 0 ] || set -- tests/e2e/*.test.js
  sandboxed SELFCYCLE_AGENT="$folder/node_modules/@anthropic-ai/claude-code" "${node_test[@]}" "$@"
}

everything() {
  local generated files=(tests/e2e/*.test.js)
  cargo fmt --all --check
  cargo clippy --workspace --all-targets "${cargo_flags[@]}" -- -D warnings

  generated=$(mktemp -d)
  TS_RS_EXPORT_DIR=$generated cargo test --workspace "${cargo_flags[@]}"
  diff -r "$generated" ui/src/bindings || fail "the UI's types are out of date; run \`cargo test\` and commit them"
  rm -r "$generated"
  (cd ui && npm run --silent lint && npm run --silent check)

  if [ "$(uname)" = Darwin ]; then
    echo "NOT RUN: tests/window, because macOS has no WebDriver for an app's web view" >&2
  else
    files+=(tests/window/*.test.js)
  fi
  sandboxed "${node_test[@]}" "${files[@]}"
}

case "${1:-}" in
  "") everything ;;
  --bench) benchmarks "${@:2}" ;;
  --agent) on_agent "${@:2}" ;;
  --matrix | --soak) sandboxed node tests/trials/run.js "${1#--}" "${@:2}" ;;
  --fuzz) PROPTEST_CASES=${2:-200000} cargo test --workspace "${cargo_flags[@]}" ;;
  *) sandboxed "${node_test[@]}" "$@" ;;
esac
