# Finds the day on which another program's release breaks us. GitHub mails a scheduled run's failure.
name: Newest releases

on:
  schedule:
    - cron: "0 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.options }}
    strategy:
      fail-fast: false
      matrix:
        # The fuzzers and the soak choose a new seed at each run.
        options: ["--newest claude", "--newest codex", "--newest cmux", "--fuzz 30000", "--soak 500"]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The code under test is whatever was published last night.
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component clippy,rustfmt && rustup default stable
      - name: Let the sandbox have its namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: tests/run.sh ${{ matrix.options }}
