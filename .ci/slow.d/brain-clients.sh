# The real Claude Code and Codex use the brain, with a scripted model and no network.
cargo build --locked
python3 tests/it/brain/real_clients.py "${CARGO_TARGET_DIR:-target}/debug/snapcontext" "$CI_TOOLS"
