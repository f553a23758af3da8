# install.sh and install.ps1 against a loopback release, and the wheel through pipx and uv.
if ! hash wget 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq wget >/dev/null
fi
if [[ ! -x "$CI_TOOLS/powershell/bin/pwsh" ]]; then
  micromamba create --yes --quiet --prefix "$CI_TOOLS/powershell" --channel conda-forge powershell=7.6.6
fi
if [[ ! -x "$CI_TOOLS/installers/bin/uvx" ]]; then
  python3 -m venv "$CI_TOOLS/installers"
  "$CI_TOOLS/installers/bin/pip" install --quiet pipx==1.21.8 uv==0.13.15
fi
ignored_tests release::installers::
