# Type-checks and lints the code and the tests for the systems that cannot run here. Nothing is
# linked, so a stand-in for the C compiler and the archiver writes empty files.
place="$CI_TOOLS/platforms"
version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
[[ -x "$place/bin/cargo" ]] ||
  micromamba create -q -y -p "$place" -c conda-forge --no-deps \
    {rust,rust-src,rust-std-x86_64-unknown-linux-gnu}="$version"

cat >"$place/stand-in" <<'END'
#!/bin/sh
for argument; do
  [ "$previous" = -o ] && : >"$argument"
  case $argument in
  -Fo*) : >"${argument#-Fo}" ;;
  -out:*) : >"${argument#-out:}" ;;
  *.a) : >"$argument" ;;
  esac
  previous=$argument
done
END
chmod +x "$place/stand-in"

# Only the sources of the other systems' standard libraries are at hand, and building them is unstable.
export PATH="$place/bin:$PATH" RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR="$place/target"
export TARGET_CC="$place/stand-in" TARGET_CXX="$place/stand-in" TARGET_AR="$place/stand-in"
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc AWS_LC_SYS_PREBUILT_NASM=1
for target in ${TARGETS:-x86_64-pc-windows-msvc aarch64-apple-darwin aarch64-unknown-linux-musl}; do
  cargo clippy --locked -Zbuild-std --target "$target" --all-targets -- -D warnings -A unused
done
