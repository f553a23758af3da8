# What drives the web page in Debian's Chromium, and what fuzzes the REST API.
if [[ ! -x "$CI_TOOLS/server/bin/schemathesis" ]]; then
  python3 -m venv "$CI_TOOLS/server"
  "$CI_TOOLS/server/bin/pip" install --quiet playwright==1.66.1 schemathesis==4.32.5
fi
