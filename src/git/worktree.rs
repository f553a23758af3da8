//! A second working tree of a repository, for a task beside the first.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::installed::output_of;
use super::repo::Folders;
use super::write::{FILTERS, Git, Programs};
use crate::platform::log::LogError;
use crate::platform::problem::Problem;

/// The worktree `NAME` of `shop` is `shop.worktrees/NAME` beside it, on the branch `NAME`.
pub struct Worktree {
    git: Git,
    name: String,
    pub top: PathBuf,
}

impl Worktree {
    /// It need not exist.
    pub fn named(root: &Path, name: &str, programs: Programs) -> Result<Self> {
        if name.contains(['\0', '\\']) || !git2::Branch::name_is_valid(name)? {
            bail!(Problem::usage(format!("{name:?} cannot name a worktree and its branch")));
        }
        let git = Git::in_any_state(root, programs)?;
        let common = &git.folders.common;
        let main = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&git.top);
        let mut folder = main.as_os_str().to_owned();
        folder.push(".worktrees");
        let top = PathBuf::from(folder).join(name.replace('/', "-"));
        Ok(Self { git, name: name.to_owned(), top })
    }

    /// The project's folder in it.
    pub fn root(&self) -> PathBuf {
        self.top.join(self.git.prefix.to_path())
    }

    /// Fails if another folder is in its place.
    pub fn exists(&self) -> Result<bool> {
        if self.top.symlink_metadata().is_err() {
            return Ok(false);
        }
        if !Folders::of(&self.top).is_ok_and(|found| found.common == self.git.folders.common) {
            let place = self.top.display();
            bail!(
                Problem::usage(format!("{place} is there, and is no worktree of this repository"))
                    .hint("choose another name")
            );
        }
        Ok(true)
    }

    /// A branch that does not exist starts at HEAD.
    pub fn create(&self, programs: Programs) -> Result<()> {
        if self.git.objects.head()?.is_none() {
            bail!(Problem::usage("a worktree starts from a commit, and there is none yet"));
        }
        self.git.vet(FILTERS)?;
        let mut add = self.git.host()?;
        add.args(["worktree", "add", "--quiet", "--no-checkout"]);
        if self.git.objects.commit(&format!("refs/heads/{}", self.name)).is_some() {
            add.arg(&self.top).arg(&self.name);
        } else {
            add.args(["-b", &self.name]).arg(&self.top).arg("HEAD");
        }
        output_of(&mut add).context("cannot make the worktree")?;
        self.check_out(programs).inspect_err(|_| self.remove_unfinished().log_error())
    }

    /// Apart from adding it, since settings can depend on the branch and must be vetted there.
    fn check_out(&self, programs: Programs) -> Result<()> {
        let new = Git::open(&self.top, programs)?;
        new.vet(FILTERS)?;
        let reset = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        output_of(new.host()?.args(reset)).map(drop).context("cannot fill the worktree")
    }

    fn remove_unfinished(&self) -> Result<()> {
        output_of(self.git.host()?.args(["worktree", "remove", "--force"]).arg(&self.top)).map(drop)
    }
}
