name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 3 * * *"

permissions:
  contents: read

concurrency:
  group: test-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: ${{ github.event_name == 'schedule' && 120 || 60 }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The nightly run builds the latest release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component clippy,rustfmt && rustup default stable
      - uses: Swatinem/rust-cache@v2
      - name: Let the sandbox have its namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install micromamba, for other versions of tmux
        if: github.event_name == 'schedule' && runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - run: tests/run.sh ${{ github.event_name == 'schedule' && runner.os == 'Linux' && '--full' || '' }}
      - name: Repeat the other scenarios in cmux's daemon
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: tests/run.sh --full --test-name-pattern="cmux daemon" tests/e2e/*.test.js
      - name: Try what we assume of macOS
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: tests/run.sh --probe
      - name: Keep the window's screenshots
        if: always() && runner.os == 'Linux'
        uses: actions/upload-artifact@v4
        with:
          name: screenshots
          path: target/screenshots
          if-no-files-found: ignore

  bundle:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: dtolnay/rust-toolchain@stable
      - uses: Swatinem/rust-cache@v2
      - run: scripts/package.sh --app
      - name: See that the bundle is whole, and that both of its programs start
        working-directory: target/release/bundle/macos
        run: |
          codesign --verify --deep --strict Selfcycle.app
          test "$(plutil -extract CFBundleExecutable raw Selfcycle.app/Contents/Info.plist)" = selfcycle-app
          Selfcycle.app/Contents/MacOS/selfcycle --version
          SELFCYCLE_HOME=$RUNNER_TEMP/selfcycle Selfcycle.app/Contents/MacOS/selfcycle-app --trial

  workflows:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: docker://rhysd/actionlint:1.7.7
