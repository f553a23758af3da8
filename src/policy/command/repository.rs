//! Finds the repository that git would use, and refuses one that a sandboxed step could have
//! planted to point git at files outside the project.

use std::path::{Path, PathBuf};

use super::Reason;
use super::files::Kind;
use super::paths::Place;

/// The top of the working tree. Without a repository it is the project's root, where git then
/// fails in its own words.
pub fn work_tree(place: &Place) -> Result<PathBuf, Reason> {
    let root = &place.scope.root;
    let has_git = |folder: &&Path| place.files.kind(&folder.join(".git")).is_some();
    let top = place.cwd.ancestors().find(has_git).unwrap_or(root);
    if !root.starts_with(top) || !place.cwd.starts_with(root) {
        return Err("git would use another repository than the project's".into());
    }
    if top != root && place.scope.hides_outer_repository {
        return Err("the repository begins outside the workspace root".into());
    }
    if top != root && crate::workspace::holds_the_home(top) {
        return Err("the repository is that of your home folder".into());
    }
    let git = top.join(".git");
    let is_own = match place.files.kind(&git) {
        None => true,
        Some(Kind::Folder) => is_self_contained(&git, place),
        Some(Kind::File) => points_back(&git, top, place).is_some(),
        Some(Kind::Link | Kind::Special) => false,
    };
    if is_own {
        Ok(top.to_owned())
    } else {
        Err("the repository borrows files from elsewhere".into())
    }
}

fn is_self_contained(git: &Path, place: &Place) -> bool {
    let has_link = |folder: &str| {
        let entries = place.files.entries(&git.join(folder));
        entries.iter().any(|(name, kind)| *kind == Kind::Link && name != "hooks")
    };
    let borrows = |file: &str| place.files.kind(&git.join(file)).is_some();
    !["commondir", "objects/info/alternates"].into_iter().any(borrows)
        && !["", "objects", "objects/pack"].into_iter().any(has_link)
}

/// A linked worktree or a submodule is known to the repository that its `.git` file names.
fn points_back(git: &Path, top: &Path, place: &Place) -> Option<()> {
    let named = place.files.text(git)?;
    let folder = place.resolve(&top.join(named.strip_prefix("gitdir:")?.trim()))?;
    let leads_to = |path: &str, wanted: &Path| {
        place.resolve(&folder.join(path.trim())).is_some_and(|real| real == wanted)
    };
    let is_worktree =
        || place.files.text(&folder.join("gitdir")).is_some_and(|path| leads_to(&path, git));
    let is_submodule = || {
        let config = place.files.text(&folder.join("config")).unwrap_or_default();
        let mut trees = config.lines().filter_map(|line| line.trim().strip_prefix("worktree ="));
        trees.any(|path| leads_to(path, top))
    };
    (!place.scope.contains(&folder) && (is_worktree() || is_submodule())).then_some(())
}
