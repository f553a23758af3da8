# Busybox, from which the sandbox's tests make an image, make and strace.
hash strace 2>/dev/null || { apt-get update -qq && apt-get install -y -qq strace >/dev/null; }
export SNAPCONTEXT_TEST_TOOLCHAINS="$CI_TOOLS/toolchains"
if ! hash make 2>/dev/null || [[ ! -d "$SNAPCONTEXT_TEST_TOOLCHAINS/busybox" ]]; then
  (
    mkdir -p "$SNAPCONTEXT_TEST_TOOLCHAINS"
    cd "$SNAPCONTEXT_TEST_TOOLCHAINS" || exit
    rm -f busybox-static_*.deb
    apt-get update -qq
    hash make 2>/dev/null || apt-get install -y -qq make >/dev/null
    apt-get download -qq busybox-static
    dpkg-deb --extract busybox-static_*.deb busybox
    # Newer packages put it under /usr.
    [[ -e busybox/bin ]] || ln -s usr/bin busybox/bin
  )
fi
