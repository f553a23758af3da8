# Groff reads the man pages. Several checks fetch from loopback with curl.
if ! hash curl groff 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq curl groff-base >/dev/null
fi
