#!/usr/bin/env bash
# Runs a command where it cannot reach the user's agents, tmux servers, home folder or network.
#
# usage: sandbox.sh [NAME=VALUE...] COMMAND...
#
# The environment is built from nothing, around a scratch folder that is removed afterwards.
# Linux adds process, network and mount namespaces, and nothing is run where the system forbids them.
# macOS adds a profile that allows loopback only.
#
# SELFCYCLE_TMUX names a tmux other than the one on the PATH.
set -euo pipefail
self=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")

if [ "${1:-}" = --in-namespaces ]; then
  shift
  ip link set lo up
  # Sockets in the file system are reachable from any network namespace, so cover the usual ones.
  for folder in "/tmp/tmux-$(id -u)" /tmp/{cc,codex}-daemon-"$(id -u)" /tmp/cmux-{th,tui}-"$(id -u)"; do
    mkdir -p "$folder" && chmod 700 "$folder"
    mount -t tmpfs -o mode=700 none "$folder"
  done
  # An sshd that root starts needs a user and a folder of its own.
  if [ "$(id -u)" = 0 ]; then
    mkdir -p /run/sshd && mount -t tmpfs -o mode=755 none /run/sshd
    { cat /etc/passwd && echo 'sshd:x:65533:65533::/run/sshd:/usr/sbin/nologin'; } >"$SELFCYCLE_SANDBOX/passwd"
    mount --bind "$SELFCYCLE_SANDBOX/passwd" /etc/passwd
  fi
  # No test cuts the power, so only a benchmark needs its writes to reach a disk.
  [ -n "${SELFCYCLE_ON_DISK:-}" ] || mount -t tmpfs -o mode=755 none "$SELFCYCLE_SANDBOX/w"
  # A disk that a test can fill.
  mkdir "$SELFCYCLE_SANDBOX/small"
  mount -t tmpfs -o size=2m none "$SELFCYCLE_SANDBOX/small"
  # No exec: as process 1, this shell reaps orphans, and its exit ends everything inside.
  status=0
  setpriv --inh-caps=-all --ambient-caps=-all "$@" || status=$?
  exit "$status"
fi

# Short, because a socket's path may have about 100 bytes.
scratch=$(cd "$(mktemp -d /tmp/sc.XXXXXX)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/home" "$scratch/tools" "$scratch/w"

# Links and not folders, so that no `claude` that sits beside these is on the PATH.
for tool in node tmux git; do
  found=$(command -v "$tool") || { echo "sandbox: $tool is missing; run tests/run.sh to install it" >&2; exit 1; }
  # A version manager's shim needs the user's home, so ask Node for its real file.
  [ "$tool" != node ] || found=$(node -p process.execPath)
  [ "$tool" != tmux ] || found=${SELFCYCLE_TMUX:-$found}
  ln -s "$found" "$scratch/tools/$tool"
done

variables=(
  SELFCYCLE_SANDBOX="$scratch" HOME="$scratch/home" TMUX_TMPDIR="$scratch" TMPDIR="$scratch"
  PATH="$scratch/tools:/usr/bin:/bin:/usr/sbin:/sbin" TERM=xterm-256color
)
while [[ ${1:-} =~ ^[A-Z_]+= ]]; do
  variables+=("$1")
  shift
done

if [ "$(uname)" = Darwin ]; then
  profile='(version 1) (allow default) (deny network-outbound (remote ip))
    (allow network-outbound (remote ip "localhost:*")) (allow process-exec (literal "/bin/ps") (with no-sandbox))'
  env -i "${variables[@]}" LANG=en_US.UTF-8 /usr/bin/sandbox-exec -p "$profile" "$@"
  exit
fi

namespaces=(unshare --net --pid --fork --kill-child --mount-proc)
[ "$(id -u)" = 0 ] || namespaces+=(--map-current-user --keep-caps)
if ! refusal=$("${namespaces[@]}" true 2>&1); then
  echo "sandbox: nothing was run, because without namespaces the network would stay open ($refusal)." >&2
  echo "sandbox: on Ubuntu, allow them with: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0" >&2
  exit 1
fi
env -i "${variables[@]}" LANG=C.UTF-8 "${namespaces[@]}" "$self" --in-namespaces "$@"
