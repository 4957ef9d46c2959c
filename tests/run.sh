#!/usr/bin/env bash
# Installs what is missing, then runs every check and test.
#
#   tests/run.sh                    format, lints, types, unit and property tests, real agents, the window
#   tests/run.sh FILE...            only these test files; Node's test options may come first
#   tests/run.sh --bench [NAME...]  the benchmarks of tests/bench, on a release build
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

need_app
need_sandbox
need_tests

if [ "${1:-}" = --bench ]; then
  shift
  [ $# != 0 ] || set -- cycles fleet app
  cargo build --release --locked
  missed=0
  for name; do
    tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built release)" node "tests/bench/$name.js" || missed=1
  done
  exit $missed
fi

cargo_flags=(--locked --features pause-points)
if [ $# = 0 ]; then
  cargo fmt --all --check
  cargo clippy --workspace --all-targets "${cargo_flags[@]}" -- -D warnings

  generated=$(mktemp -d)
  TS_RS_EXPORT_DIR=$generated cargo test --workspace "${cargo_flags[@]}"
  diff -r "$generated" ui/src/bindings || fail "the UI's types are out of date; run \`cargo test\` and commit them"
  rm -r "$generated"
  (cd ui && npm run --silent lint && npm run --silent check)

  set -- tests/e2e/*.test.js
  if [ "$(uname)" = Darwin ]; then
    echo "NOT RUN: tests/window, because macOS has no WebDriver for an app's web view" >&2
  else
    set -- "$@" tests/window/*.test.js
  fi
fi

cargo build "${cargo_flags[@]}"
tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built debug)" node --test --test-concurrency=2 --test-reporter=spec "$@"
