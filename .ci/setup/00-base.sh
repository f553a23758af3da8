# Linters, and what the tests of the loop run.
if ! hash shellcheck tmux xclip Xvfb 2>/dev/null || ! "$CI_TOOLS/lint/bin/python" -c 'import mypy, scipy' 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq shellcheck tmux xclip xvfb >/dev/null
  python3 -m venv "$CI_TOOLS/lint"
  "$CI_TOOLS/lint/bin/pip" install --quiet mypy==2.5.0 ruff==0.17.8 pytest \
    numpy==2.4.6 scipy==1.17.1 scipy-stubs==1.17.1.5
fi
export SNAPCONTEXT_TEST_PYTEST_VENV="$CI_TOOLS/lint"
