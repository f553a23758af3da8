# The tests of direct commands run ripgrep.
if ! hash rg 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq ripgrep >/dev/null
fi
