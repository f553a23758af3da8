//! Git's folders that lie outside a project: those of the repository around it, and the ones
//! that a worktree or a submodule points to.

use std::path::{Path, PathBuf};

use super::small_text;
use crate::workspace::holds_the_home;

pub(super) fn folders_outside(root: &Path) -> Vec<PathBuf> {
    let Some(marker) = root.ancestors().map(|it| it.join(".git")).find(|it| it.exists()) else {
        return Vec::new();
    };
    // A repository of dotfiles around the project is the home folder by another name.
    if marker.is_symlink() || marker.parent().is_some_and(holds_the_home) {
        return Vec::new();
    }
    let mut folders = pointed_to(&marker).unwrap_or_default();
    folders.push(marker);
    folders.retain(|folder| !folder.starts_with(root));
    folders
}

/// A command can write a `.git` file where there was none, so its target must point back.
fn pointed_to(marker: &Path) -> Option<Vec<PathBuf>> {
    let top = marker.parent()?;
    let own = top.join(small_text(marker)?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    if own.starts_with(top) {
        return None;
    }
    let resolve = |text: &str| own.join(text.trim()).canonicalize().ok();
    if small_text(&own.join("gitdir")).and_then(|back| resolve(&back)).as_deref() == Some(marker) {
        return Some(vec![resolve(&small_text(&own.join("commondir"))?)?]);
    }
    (resolve(&setting(&own, "worktree")?)? == top).then(|| vec![own.clone()])
}

/// The folder of hooks that the repository at `top` keeps among its files, as husky does.
pub(super) fn hooks_in_tree(top: &Path) -> Option<PathBuf> {
    let folder = top.join(setting(&top.join(".git"), "hookspath")?).canonicalize().ok()?;
    let folder = if folder.ends_with("_") { folder.parent()?.to_owned() } else { folder };
    (folder.starts_with(top) && folder != top).then_some(folder)
}

fn setting(git_folder: &Path, key: &str) -> Option<String> {
    small_text(&git_folder.join("config"))?.lines().rev().find_map(|line| {
        let (name, value) = line.split_once('=')?;
        name.trim().eq_ignore_ascii_case(key).then(|| value.trim().trim_matches('"').to_owned())
    })
}
