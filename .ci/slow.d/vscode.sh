# Installs the packed extension in code-server, and uses it there through Chromium.
place="$CI_TOOLS/code-server"
[[ -x "$place/bin/code-server" ]] ||
  micromamba create --yes --quiet --prefix "$place" --channel conda-forge code-server=4.114.0
if [[ ! -x "$place/driver/bin/playwright" ]]; then
  python3 -m venv "$place/driver"
  "$place/driver/bin/pip" install --quiet playwright==1.66.1
fi
ignored_tests editors::clients::slow_
