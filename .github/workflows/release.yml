# Builds and checks a release's files. A tag also attaches them to a draft release. Nothing goes to a registry.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    name: ${{ matrix.platform }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # A program needs the C library that it was built with, and the runners' own is too new for Debian 12.
          - { platform: linux-x86-64, runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { platform: macos-x86-64, runner: macos-15-intel, container: "" }
          - { platform: macos-arm64, runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: "20"
          package-manager-cache: false
      - if: runner.os == 'macOS'
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        run: apt-get update && apt-get install -y --no-install-recommends python3-venv
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown --no-self-update
      - run: .ci/package
      - run: .ci/check_package.py
      - name: Keep one copy of the packages that suit every platform
        if: matrix.platform != 'linux-x86-64'
        run: rm target/dist/*-any.whl* target/dist/*.tgz*
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: target/dist
          if-no-files-found: error

  draft:
    if: github.event_name == 'push'
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Check the files, and that the tag names their version
        working-directory: dist
        run: |
          sha256sum --check ./*.sha256
          ls "twokey-${GITHUB_REF_NAME#v}.tgz"
      - name: Attach them to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --title "Twokey ${GITHUB_REF_NAME#v}" --notes "See CHANGELOG.md."
