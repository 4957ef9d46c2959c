name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    strategy:
      matrix:
        include:
          # The oldest system that the .deb runs on.
          - { name: debian, os: ubuntu-24.04, container: "buildpack-deps:bookworm" }
          - { name: apple-silicon, os: macos-15 }
          - { name: intel-mac, os: macos-15, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: dtolnay/rust-toolchain@stable
        with:
          targets: ${{ matrix.target }}
      - run: scripts/package.sh ${{ matrix.target && format('--target {0}', matrix.target) || '' }}
      - name: See that the tag is the program's version
        run: test "$(target/release/selfcycle --version)" = "selfcycle ${GITHUB_REF_NAME#v}"
      - name: Gather the package
        run: mkdir packages && find target -path '*/release/bundle/*' \( -name '*.deb' -o -name '*.dmg' \) -exec cp {} packages \;
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: packages
          if-no-files-found: error

  static:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - run: mkdir packages && cp "$(scripts/build-static.sh)" "packages/selfcycle-linux-$(uname -m)"
      - uses: actions/upload-artifact@v4
        with:
          name: static-${{ matrix.os }}
          path: packages
          if-no-files-found: error

  draft:
    needs: [package, static]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: packages
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}
