name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/snapcontext${{ contains(matrix.target, 'windows') && '.exe' || '' }}
      # Otherwise users need the Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Build, statically against musl
        if: runner.os == 'Linux'
        run: |
          docker run --rm --volume "$PWD:/source" --workdir /source --env TARGET \
            "rust:$RUSTUP_TOOLCHAIN-alpine" sh -ec '
              apk add --no-cache build-base cmake linux-headers perl
              cargo build --locked --release --target "$TARGET"'
          for system in alpine:3.20 centos:7; do
            docker run --rm --volume "$PWD/$BINARY:/snapcontext:ro" "$system" /snapcontext --version
          done
      - name: Build
        if: runner.os != 'Linux'
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          cargo build --locked --release --target "$TARGET"

      - name: Check the version, and pack
        run: |
          test "$("$BINARY" --version)" = "snapcontext ${GITHUB_REF_NAME#v}"
          python .ci/release/assemble.py --out dist archive "$BINARY" "$TARGET"
          python .ci/release/assemble.py --out dist wheel "$BINARY" "$TARGET"
          cp -R dist trial
          python .ci/release/assemble.py --out trial finish
      - name: Install as a user would
        if: runner.os != 'Windows'
        run: sh trial/install.sh --from "file://$PWD/trial"
      - name: Install as a user would, in Windows PowerShell
        if: runner.os == 'Windows'
        shell: powershell
        run: ./trial/install.ps1 -From ([uri]"$PWD/trial").AbsoluteUri
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
        run: |
          python3 editors/vscode/pack.py dist
          python3 .ci/release/assemble.py --out dist finish \
            --address "$REPOSITORY/releases/download/$GITHUB_REF_NAME" --source "$REPOSITORY"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
