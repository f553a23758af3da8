# `cargo install --locked` from the package archive and from a git URL. Each binary then fixes the
# demo's bug outside the checkout. Both take what is committed.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The second build reuses the first one's dependencies.
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}"

cargo package --locked --no-verify --target-dir "$work/package"
tar -xzf "$work"/package/package/snapcontext-*.crate -C "$work"
cargo install --locked --root "$work/archive" --path "$work"/snapcontext-*/
cargo install --locked --root "$work/git" --git "file://$PWD" --rev "$(git rev-parse HEAD)" snapcontext
rm -rf "$work"/snapcontext-*/

cd "$work" || exit
for way in archive git; do
  SNAPCONTEXT_HOME="$work/$way/state" "$work/$way/bin/snapcontext" demo
done
