name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
  # New advisories appear without any change here.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

env:
  # A runner starts empty, so nothing would reuse incremental data.
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - if: runner.os == 'Linux'
        run: cargo fmt --check && cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked | tee "$RUNNER_TEMP/tests.txt"
      - name: The sandbox and terminal tests
        if: runner.os == 'Linux'
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" \
            bash .ci/sandbox-and-terminal "$RUNNER_TEMP/tests.txt"
      - name: The sandbox tests of macOS
        if: runner.os == 'macOS'
        run: "cargo test --locked --test it -- --ignored sandbox::seatbelt::"

  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo install --locked cargo-audit@0.22.1
      - run: cargo audit --deny unsound --deny yanked
