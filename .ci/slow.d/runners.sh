# Real test runners: a result for each test, whole and narrowed.
if [[ ! -e "$CI_TOOLS/runners/ready" ]]; then
  rm -rf "$CI_TOOLS/runners"
  micromamba create --yes --quiet --prefix "$CI_TOOLS/runners" --channel conda-forge \
    bun cargo-nextest deno dotnet-sdk=10 go-nocgo gradle jest pnpm
  touch "$CI_TOOLS/runners/ready"
fi
apt-get update -qq
apt-get install -y -qq --no-install-recommends cmake junit4 libmaven-compiler-plugin-java \
  libmaven-resources-plugin-java libsurefire-java maven mocha phpunit ruby-rspec >/dev/null
ignored_tests runners::slow_
