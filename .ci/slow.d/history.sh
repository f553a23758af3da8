#!/usr/bin/env bash
# 200 kills of runs and reverts, and the undo property with 488 more seeds.
set -euo pipefail
cargo test --locked --test it -- --ignored history::crashes::slow_ history::property::slow_
