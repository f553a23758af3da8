#!/bin/sh
# Installs SnapContext for one user, on Linux or macOS. Run it again to update.
# Nothing happens before the last line, so a download that is cut off does nothing.
set -eu

# A release fills these in.
default_release=''
default_source=''

usage() {
  cat <<'END'
Usage: sh install.sh [--from URL] [--source FOLDER_OR_GIT_URL] [--prefix FOLDER]

  --from     Where the archives and SHA256SUMS are  [SNAPCONTEXT_RELEASE_URL]
  --source   What to build when no archive fits     [SNAPCONTEXT_SOURCE; this checkout]
  --prefix   Holds bin/ and share/                  [SNAPCONTEXT_PREFIX; ~/.local]
END
}

say() { printf '%s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }
fail() {
  say "error: $1"
  say "hint: $2"
  exit "${3:-1}"
}

read_options() {
  release=${SNAPCONTEXT_RELEASE_URL:-$default_release}
  source=${SNAPCONTEXT_SOURCE:-$default_source}
  prefix=${SNAPCONTEXT_PREFIX:-}
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) usage && exit 0 ;;
      --from | --source | --prefix) [ -n "${2:-}" ] || fail "$1 needs a value" "see --help" 2 ;;
      *) fail "unknown option $1" "see --help" 2 ;;
    esac
    case $1 in
      --from) release=$2 ;;
      --source) source=$2 ;;
      --prefix) prefix=$2 ;;
    esac
    shift 2
  done
  release=${release%/}
  prefix=${prefix:-$HOME/.local}
  if [ -z "$source" ] && [ -f "$0" ] &&
    grep -qs '^name = "snapcontext"' "$(dirname "$0")/Cargo.toml"; then
    source=$(dirname "$0")
  fi
  # The checksums come the same way as the archive, so the way itself must be safe.
  printf '%s\n' "$release" |
    grep -Eq '^$|^(https|file)://|^http://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?(/|$)' ||
    fail "$release is not a safe place to install from" "give an https:// or file:// address" 2
}

target() {
  case $(uname -m) in
    x86_64 | amd64) cpu=x86_64 ;;
    aarch64 | arm64) cpu=aarch64 ;;
    *) cpu=$(uname -m) ;;
  esac
  case $(uname -s) in
    # Static, so it runs whichever C library the system has.
    Linux) echo "$cpu-unknown-linux-musl" ;;
    Darwin)
      # A shell under Rosetta reports an Intel processor.
      [ "$(sysctl -n hw.optional.arm64 2>/dev/null)" != 1 ] || cpu=aarch64
      echo "$cpu-apple-darwin"
      ;;
    *) echo "$cpu-$(uname -s)" ;;
  esac
}

fetch() {
  if has curl; then
    curl --fail --silent --show-error --location --proto-redir =https --connect-timeout 30 \
      --speed-limit 1 --speed-time 60 --output "$work/$1" "$release/$1"
  elif has wget; then
    wget -q -T 60 -O "$work/$1" "$release/$1"
  else
    say "Neither curl nor wget is installed." && return 1
  fi
}

sha256() {
  if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# Puts a binary beside the installed one, and checks that it starts.
stage() {
  cp "$1" "$staged" && chmod 755 "$staged" && "$staged" --version >/dev/null
}

# Fails softly where there is no archive to be had, and for good where one is damaged.
download() {
  name=snapcontext-$(target)
  [ -n "$release" ] || { say "No release address is set." && return 1; }
  fetch SHA256SUMS || { say "No release was found at $release." && return 1; }
  expected=$(tr -d '\r*' <"$work/SHA256SUMS" | awk -v file="$name.tar.gz" '$2 == file { print $1 }')
  [ -n "$expected" ] || { say "The release has no $name.tar.gz." && return 1; }
  say "Downloading $release/$name.tar.gz"
  fetch "$name.tar.gz" || fail "the download failed, and nothing was changed" "try again"
  [ "$(sha256 "$work/$name.tar.gz")" = "$expected" ] ||
    fail "the checksum of $name.tar.gz is wrong, and nothing was changed" \
      "try again; if it stays wrong, do not use this release"
  tar -xzf "$work/$name.tar.gz" -C "$work" ||
    fail "$name.tar.gz cannot be unpacked, and nothing was changed" "check that $work has room"
  stage "$work/$name/bin/snapcontext" || { say "The released binary does not run here." && return 1; }
}

build() {
  [ -n "$source" ] || fail "there is no source to build instead" "give --from URL or --source FOLDER"
  has cargo || fail "building from source needs cargo" "install Rust 1.95 or later, and a C compiler"
  say "Building from $source; this takes some minutes."
  if [ -d "$source" ]; then kind=--path; else kind=--git; fi
  cargo install --locked --root "$work/built" "$kind" "$source" snapcontext >&2 ||
    fail "the build failed, and nothing was changed" "it needs Rust 1.95 or later, and a C compiler"
  stage "$work/built/bin/snapcontext" || fail "the built binary does not run" "see the lines above"
}

completions() {
  mkdir -p "$prefix/share/$2" && "$binary" completions "$1" >"$prefix/share/$2/$3"
}

add_companions() {
  for name in snipara snipara-mcp; do
    if [ ! -e "$bin/$name" ] && [ ! -L "$bin/$name" ]; then
      ln -s snapcontext "$bin/$name"
    elif [ "$(readlink "$bin/$name")" != snapcontext ]; then
      say "warning: $bin/$name belongs to another install, and was left alone"
    fi
  done
  {
    "$binary" manual --out "$prefix/share/man/man1" >/dev/null &&
      completions bash bash-completion/completions snapcontext &&
      completions zsh zsh/site-functions _snapcontext &&
      completions fish fish/vendor_completions.d snapcontext.fish
  } || say "warning: the man pages and completions could not be written"
}

check_path() {
  first=$(command -v snapcontext || true)
  if [ -n "$first" ] && ! cmp -s "$first" "$binary"; then
    say "warning: another snapcontext comes first on PATH: $first"
    say "hint: remove it, or put $bin before it"
  elif [ -z "$first" ]; then
    say "warning: $bin is not on PATH"
    say "hint: add this to your shell's profile: export PATH=\"$bin:\$PATH\""
  fi
}

# Replacing a package manager's file would leave its records wrong, and its uninstall would take ours.
leave_to_its_owner() {
  [ -e "$binary" ] || [ -L "$binary" ] || return 0
  owner=''
  if [ -L "$binary" ] || [ -d "$binary" ]; then owner='another install, such as one by pipx or uv'; fi
  if grep -qs '^"snapcontext ' "$prefix/.crates.toml"; then owner=cargo; fi
  if grep -qs '/bin/snapcontext,' "$prefix"/lib/python*/*-packages/snapcontext-*.dist-info/RECORD; then
    owner=pip
  fi
  [ -z "$owner" ] || fail "$binary belongs to $owner" \
    "update or uninstall it with that tool, or choose another --prefix"
}

main() {
  read_options "$@"
  { mkdir -p "$prefix/bin" && [ -w "$prefix/bin" ]; } ||
    fail "cannot write to $prefix/bin" "choose another folder with --prefix"
  prefix=$(CDPATH='' cd -- "$prefix" && pwd)
  bin=$prefix/bin
  binary=$bin/snapcontext
  leave_to_its_owner
  work=$(mktemp -d)
  staged=$bin/.snapcontext.$$
  trap 'rm -rf "$work" "$staged"' EXIT
  trap 'exit 130' HUP INT TERM

  download || build
  # A rename within one folder: the old binary or the new one, and never half of either.
  mv -f "$staged" "$binary"
  add_companions
  say "Installed $("$binary" --version) as $binary"
  check_path
  say "Next: snapcontext demo"
}

{ main "$@"; }
