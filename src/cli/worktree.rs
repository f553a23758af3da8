//! `--worktree`: works in a second copy of the repository, on a branch of its own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::common::Common;
use crate::config::{Home, Layer, Project, trust};
use crate::git::Worktree;
use crate::platform::problem::Problem;
use crate::session::claim_state;
use crate::terminal;

/// The user's own set-up, which git often ignores.
const CARRIED: [&str; 2] = [".snapcontext/config.json", "CLAUDE.local.md"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Fail,
}

pub fn new_name() -> String {
    format!("task-{:04x}", fastrand::u16(..))
}

/// Returns the project's folder in that worktree.
pub fn enter(name: &str, missing: IfMissing, common: &Common) -> anyhow::Result<PathBuf> {
    let project = Project::load(common.root()?, Home::locate()?, Layer::default(), common.trust())?;
    let worktree = Worktree::named(&project.root, name, (&project).into())?;
    if worktree.exists()? {
        return Ok(worktree.root());
    }
    if missing == IfMissing::Fail {
        let problem = Problem::usage(format!("there is no worktree `{name}`"));
        return Err(problem.hint("`git worktree list` shows them").into());
    }
    worktree.create((&project).into())?;
    let root = worktree.root().canonicalize().context("the project's folder is in no commit")?;
    for name in CARRIED {
        carry(&project.root, &root, name).with_context(|| format!("cannot copy {name}"))?;
    }
    // What an earlier worktree of this name left must be settled before anything is filed here.
    claim_state(&project.home, &root)?;
    trust::carry(&project.home, &project.root, &root).context("cannot record the trust")?;
    terminal::progress(&format!(
        "Made the worktree {}, on the branch {name}. It has no uncommitted or ignored files.\n\
         When you are done: commit there, `git merge {name}` here, and `git worktree remove` it.",
        worktree.top.display()
    ));
    Ok(root)
}

/// Copies a plain file that the checkout lacks, and follows no link on either side.
fn carry(from: &Path, to: &Path, name: &str) -> std::io::Result<()> {
    let (source, target) = (from.join(name), to.join(name));
    let is_plain = source.is_file() && source.canonicalize()? == source;
    let folder = target.parent().unwrap_or(to);
    if !is_plain || folder.is_symlink() || target.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    fs::copy(source, target).map(drop)
}
