# Builds the binaries for a tag such as v0.1.0, and publishes them with their checksums.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install the toolchain
        run: rustup toolchain install 1.100 --profile minimal --target "$TARGET" && rustup override set 1.100
      - name: Install musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - name: Check that the tag is the version
        run: test "v$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')" = "$GITHUB_REF_NAME"
      - name: Build
        run: cargo build --release --locked --target "$TARGET"
      - name: Pack
        run: tar -czf "slimguard-$GITHUB_REF_NAME-$TARGET.tar.gz" README.md LICENSE -C "target/$TARGET/release" slimguard
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: slimguard-*.tar.gz

  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install the toolchain
        run: rustup toolchain install 1.100 --profile minimal && rustup override set 1.100
      - name: Check licences and sources
        run: cargo install --locked cargo-deny && cargo deny check licenses sources

  publish:
    needs: [build, audit]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Publish with checksums
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum slimguard-*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes slimguard-*.tar.gz SHA256SUMS
