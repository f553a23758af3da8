# The real Claude Code starts the brain from the entry that `mcp install` wrote, with a scripted model.
if [[ ! -d "$CI_TOOLS/claude" ]]; then
  python3 -m venv "$CI_TOOLS/claude"
  "$CI_TOOLS/claude/bin/pip" install --quiet --no-deps claude-agent-sdk==0.2.205
fi
SNAPCONTEXT_TEST_CLAUDE=$(find "$CI_TOOLS/claude" -path '*/_bundled/claude') \
  cargo test --locked --test it -- --ignored brain::official::slow_
