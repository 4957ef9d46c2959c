# shellcheck shell=bash
# As cmux's shell integration does: the shim leads the PATH, and a loop in the background watches git.
PATH=$CMUX_CLAUDE_WRAPPER_SHIM_ROOT:$PATH
{ { while kill -0 $$; do sleep 1; done; } >/dev/null 2>&1 & } 2>/dev/null
disown
