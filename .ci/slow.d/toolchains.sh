# Real toolchains: their test runners in each sandbox, and the tests of the benchmark's fifty tasks.
place="$SNAPCONTEXT_TEST_TOOLCHAINS"
if [[ ! -e "$place/ready" ]]; then
  rm -rf "$place"/{python,wheels,conda}
  python3 -m venv "$place/python"
  "$place/python/bin/pip" install --quiet uv
  "$place/python/bin/pip" download --quiet --dest "$place/wheels" pytest
  micromamba create --yes --quiet --prefix "$place/conda" --channel conda-forge dart-sdk jest
  touch "$place/ready"
fi
if [[ ! -x "$place/builders/bin/mise" ]]; then
  micromamba create --yes --quiet --prefix "$place/builders" --channel conda-forge gradle maven mise
fi
if ! hash go 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq golang-go >/dev/null
fi
ignored_tests sandbox::toolchains:: bench::deep::slow_
