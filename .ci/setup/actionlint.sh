# Checks the workflows, and the one that the manual offers.
if [[ ! -x "$CI_TOOLS/actionlint/bin/actionlint" ]]; then
  micromamba create --yes --quiet --prefix "$CI_TOOLS/actionlint" --channel conda-forge actionlint
fi
