# A real browser, for the tests of the browser tools and of the web page.
if ! hash chromium 2>/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
