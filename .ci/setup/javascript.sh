# The linter and type checker for JavaScript. Jest is here only for the types of Node that it holds.
if [[ ! -d "$CI_TOOLS/javascript/lib/node_modules/jest" ]]; then
  micromamba create --yes --quiet --prefix "$CI_TOOLS/javascript" --channel conda-forge \
    biome=2.4.10 typescript=5.9.3 jest=29.7.0
fi
