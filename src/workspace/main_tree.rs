//! Which project a git worktree is a second copy of.

use std::path::{Path, PathBuf};

use crate::platform::metadata::read_small;

/// The same folder in the repository's main working tree, if `root` lies in a linked one. Anyone
/// can write a `.git` file, so the repository must name this one in return.
pub fn in_main_tree(root: &Path) -> Option<PathBuf> {
    let marker = root.ancestors().map(|it| it.join(".git")).find(|it| it.exists())?;
    let top = marker.parent().filter(|_| marker.is_file())?;
    let text = |file: &Path| String::from_utf8(read_small(file)).ok();
    let follow = |base: &Path, path: &str| base.join(path.trim()).canonicalize().ok();
    let own = follow(top, text(&marker)?.strip_prefix("gitdir:")?)?;
    let common = follow(&own, &text(&own.join("commondir"))?)?;
    let points_back = follow(&own, &text(&own.join("gitdir"))?)? == marker;
    let is_linked = points_back && own.starts_with(&common) && common.ends_with(".git");
    let main = common.parent().filter(|_| is_linked)?;
    Some(main.join(root.strip_prefix(top).ok()?))
}
