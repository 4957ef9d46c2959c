# shellcheck shell=bash
# Sourced by run.sh and tests/run.sh, from the repository's root.

fail() {
  echo "selfcycle: $1" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

debian_packages() {
  local package missing=()
  command -v apt-get >/dev/null || {
    echo "selfcycle: this is not Debian, so install your system's forms of these yourself: $*" >&2
    return
  }
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

npm_packages() {
  [ "$1/node_modules/.package-lock.json" -nt "$1/package-lock.json" ] ||
    (cd "$1" && npm ci --ignore-scripts --include=dev --no-audit --no-fund)
}

need_cli() {
  command -v cargo >/dev/null || fail "Rust 1.94 or later is needed; see https://rustup.rs"
  [ "$(uname)" = Darwin ] || debian_packages build-essential
}

need_app() {
  need_cli
  node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a * 100 + b < 2019 ? 1 : 0)' ||
    fail "Node 20.19 or later is needed; see https://nodejs.org"
  [ "$(uname)" = Darwin ] || debian_packages pkg-config libwebkit2gtk-4.1-dev fonts-dejavu-core
  npm_packages ui
}

need_sandbox() {
  if [ "$(uname)" != Darwin ]; then
    debian_packages dbus-daemon git iproute2 mount perl-base procps python3 tmux util-linux
  elif ! command -v tmux >/dev/null; then
    command -v brew >/dev/null || fail "the sandbox needs tmux; install it, or Homebrew so that we can"
    brew install tmux
  fi
  npm_packages tests
  # The cmux double's terminals. Built against this Node's own headers, so that nothing is downloaded.
  [ -e tests/node_modules/node-pty/build/Release/pty.node ] || (
    cd tests || exit
    prefix=$(node -p 'path.resolve(process.execPath, "../..")')
    [ ! -e "$prefix/include/node/node_api.h" ] || export npm_config_nodedir=$prefix
    npm explore node-pty -- node-gyp rebuild --silent >/dev/null
  )
}

# Unpacked and not installed, since installing it would open this machine to the network.
need_sshd() {
  [ ! -x /usr/sbin/sshd ] && [ ! -x target/sshd/usr/sbin/sshd ] || return 0
  command -v apt-get >/dev/null || fail "the tests need OpenSSH's server as /usr/sbin/sshd; install it"
  mkdir -p target/sshd
  (
    cd target/sshd || exit
    apt-get download -qq openssh-server 2>/dev/null || { as_root apt-get update -qq && apt-get download -qq openssh-server; }
    dpkg-deb --extract openssh-server_*.deb .
    # shellcheck disable=SC2046 # Each library is a word.
    debian_packages $(dpkg-deb --field openssh-server_*.deb Depends | grep -Eo '\blib(wrap|wtmpdb)[0-9]+')
  )
}

need_tests() {
  if [ "$(uname)" = Darwin ]; then
    command -v fish >/dev/null || brew install fish
    command -v shellcheck >/dev/null || brew install shellcheck
  else
    debian_packages curl fish jq libfaketime openssh-client python3-pip shellcheck systemd tcsh zsh
    need_sshd
  fi
  # The daemon of cmux 1.0, from its makers.
  cmp -s tests/requirements.txt target/cmux-daemon/requirements.txt || {
    python3 -m pip install --quiet --upgrade --target target/cmux-daemon --requirement tests/requirements.txt
    cp tests/requirements.txt target/cmux-daemon/
  }
  { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 || rustup component add rustfmt clippy
}

need_desktop() {
  [ "$(uname)" = Darwin ] || debian_packages dunst webkit2gtk-driver xdotool xvfb
}

# The folder in which Cargo puts the programs of a profile.
built() {
  echo "$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')/$1"
}
