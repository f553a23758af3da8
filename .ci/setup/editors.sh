# Real clients of `snapcontext acp` and `snapcontext lsp`.
if ! hash nvim 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends neovim >/dev/null
fi
if ! "$CI_TOOLS/acp/bin/python" -c 'import acp' 2>/dev/null; then
  python3 -m venv "$CI_TOOLS/acp"
  "$CI_TOOLS/acp/bin/pip" install --quiet agent-client-protocol==1.1.0
fi
