#!/usr/bin/env bash
# Pictures every screen into target/screenshots, from the sandbox, and renews those in docs/images. Linux only.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/prerequisites.sh

need_app
need_sandbox
need_desktop
cargo build --locked --features pause-points
exec tests/rig/sandbox.sh SELFCYCLE_PROGRAMS="$(built debug)" node tests/rig/screenshots.js
