#!/usr/bin/env bash
# Plans killed at 40 random moments, each resumed to the same tree.
set -euo pipefail
cargo test --locked --test it -- --ignored plans::slow_
