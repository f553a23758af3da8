# The crate builds without its optional features, and without a warning.
cargo clippy --locked --no-default-features --all-targets -- -D warnings
