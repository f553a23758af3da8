# The toolchains that the sandbox's tests run, and busybox, from which they make an image.
export SNAPCONTEXT_TEST_TOOLCHAINS="$CI_TOOLS/toolchains"
if [[ ! -e "$SNAPCONTEXT_TEST_TOOLCHAINS/ready" ]]; then
  (
    rm -rf "$SNAPCONTEXT_TEST_TOOLCHAINS"
    mkdir -p "$SNAPCONTEXT_TEST_TOOLCHAINS"
    cd "$SNAPCONTEXT_TEST_TOOLCHAINS" || exit
    apt-get update -qq
    hash make 2>/dev/null || apt-get install -y -qq make >/dev/null
    python3 -m venv python
    python/bin/pip install --quiet uv
    python/bin/pip download --quiet --dest wheels pytest
    micromamba create --yes --quiet --prefix "$PWD/conda" --channel conda-forge dart-sdk jest
    apt-get download -qq busybox-static
    dpkg-deb --extract busybox-static_*.deb busybox
    touch ready
  )
fi
