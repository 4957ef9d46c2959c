#!/usr/bin/env bash
# Has the `selfcycle` in this folder refresh a real agent.
set -euo pipefail
cd "$(dirname "$0")/../.."

status=0
report=$(tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="${1:?name a folder}" node --test --test-reporter=spec \
  --test-name-pattern="refreshes itself.*tmux" tests/e2e/refresh.test.js </dev/null) || status=$?
echo "$report"
# A pattern that matches no test would pass too.
[ "$status" = 0 ] && grep -q "pass 1$" <<<"$report"
