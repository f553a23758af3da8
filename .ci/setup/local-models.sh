# The CPU build of llama.cpp's server, and Node.js and a C compiler for tests that run a project.
export SNAPCONTEXT_TEST_LLAMA_SERVER="$CI_TOOLS/local-models/llama/bin/llama-server"
if [[ ! -x "$SNAPCONTEXT_TEST_LLAMA_SERVER" ]]; then
  micromamba create --yes --quiet --prefix "$CI_TOOLS/local-models/llama" --channel conda-forge \
    'llama.cpp=9222=cpu*'
fi
# Nothing listens on port 0, so no test can find a server that is not its own.
export LLAMA_ARG_PORT=0
if ! hash node npx cc 2>/dev/null; then
  apt-get update -qq
  hash node npx 2>/dev/null || apt-get install -y -qq nodejs npm >/dev/null
  hash cc 2>/dev/null || apt-get install -y -qq gcc >/dev/null
fi
