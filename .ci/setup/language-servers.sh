# Two real language servers, for the tests of the LSP client.
if ! hash clangd ps 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq clangd procps >/dev/null
fi
if [[ ! -x "$CI_TOOLS/pyright/only/basedpyright-langserver" ]]; then
  python3 -m venv "$CI_TOOLS/pyright"
  "$CI_TOOLS/pyright/bin/pip" install --quiet basedpyright
  # Only the server goes on PATH, not its Python.
  mkdir -p "$CI_TOOLS/pyright/only"
  ln -sf ../bin/basedpyright-langserver "$CI_TOOLS/pyright/only/"
fi
export PATH="$PATH:$CI_TOOLS/pyright/only"
