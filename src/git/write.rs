//! Writes to the user's repository. Objects are written in process, unless libgit2 cannot, or the
//! user's signer or a filter such as LFS must run. Whatever takes a lock is left to the installed
//! git, which finishes and unlocks even if we are killed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, bail};
use git2::{AttrCheckFlags, Signature};

use super::index;
use super::installed::{feed, output_of};
use super::objects::{self, Files, ObjectId, Objects, Update};
use super::repo::{self, Folders};
use super::settings::{Setting, Settings};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::set_apart;
use crate::workspace::rel_path::RelPath;

pub(super) const FILTERS: &[&str] = &["filter.", "lfs."];

/// Whose signer and filters may be started on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Programs {
    /// Only those in the user's own git configuration.
    OfUser,
    /// Also those that the repository's configuration names.
    OfTrustedProject,
}

impl From<&Project> for Programs {
    fn from(project: &Project) -> Self {
        if project.trusted { Self::OfTrustedProject } else { Self::OfUser }
    }
}

pub struct Git {
    pub objects: Objects,
    pub folders: Folders,
    pub top: PathBuf,
    /// The project's root, from the top.
    pub prefix: RelPath,
    pub settings: Settings,
    programs: Programs,
}

/// Fails now where each commit would fail later, after its step was paid for.
pub fn check_for_commits(root: &Path) -> Result<(), Problem> {
    let Some(Err(error)) = repo::find_top(root).map(Objects::open) else { return Ok(()) };
    let message = format!("no commit can be made in this repository: {error:#}");
    Err(Problem::usage(message).hint("add --no-git-commit, and commit by hand"))
}

/// Switches to a branch, which is made at HEAD if it does not exist. Local changes come along.
pub fn switch_branch(root: &Path, name: &str, programs: Programs) -> Result<()> {
    let full = format!("refs/heads/{name}");
    if name.contains('\0') || !git2::Branch::name_is_valid(name)? {
        bail!(Problem::usage(format!("{name:?} is not a valid branch name")));
    }
    let git = Git::open(root, programs)?;
    let head = git.objects.head()?;
    let target = git.objects.commit(&full);
    if target.is_some() && target != head {
        git.vet(FILTERS)?;
        let switch = ["switch", "--quiet", "--no-guess", "--no-recurse-submodules", name];
        return output_of(git.host()?.args(switch)).map(drop);
    }
    let start = head.filter(|_| target.is_none());
    match &git.objects {
        Objects::Library(repository) => {
            if let Some(start) = start {
                repository.branch(name, &repository.find_commit(start.oid()?)?, false)?;
            }
            Ok(repository.set_head(&full)?)
        }
        Objects::Installed(installed) => {
            if let Some(start) = start {
                installed.ask(&["update-ref", &full, &start.to_string(), ""])?;
            }
            installed.ask(&["symbolic-ref", "HEAD", &full]).map(drop)
        }
    }
}

impl Git {
    pub fn open(root: &Path, programs: Programs) -> Result<Self> {
        let git = Self::in_any_state(root, programs)?;
        if git.objects.is_mid_operation() {
            bail!(
                Problem::failed("git is in the middle of a merge, rebase or the like")
                    .hint("finish or abort that first")
            );
        }
        Ok(git)
    }

    pub(super) fn in_any_state(root: &Path, programs: Programs) -> Result<Self> {
        let Some(top) = repo::find_top(root) else {
            bail!(Problem::usage("this folder is not in a git repository").hint("run `git init`"));
        };
        let objects = Objects::open(top)?;
        let prefix = root.strip_prefix(top).ok().and_then(RelPath::new).unwrap_or_default();
        let settings = match &objects {
            Objects::Library(repository) => Settings::of(repository, top),
            Objects::Installed(_) => {
                Settings::of_git(top).context("git cannot list its settings")?
            }
        };
        let folders = Folders::of(top)?;
        Ok(Self { objects, folders, top: top.to_owned(), prefix, settings, programs })
    }

    pub fn is_on_branch(&self, commit: &str) -> bool {
        let (Ok(commit), Ok(Some(head))) = (commit.parse(), self.objects.head()) else {
            return false;
        };
        self.objects.merge_base(head, commit).is_ok_and(|common| common == commit)
    }

    pub fn setting(&self, key: &str, default: bool) -> bool {
        self.settings.switch(key).unwrap_or(default)
    }

    fn text(&self, key: &str) -> Option<String> {
        self.settings.text(key).map(String::from)
    }

    /// Stores the file `content` as `git add` would store it at `path`.
    pub fn clean(&self, path: &RelPath, content: &Path) -> Result<ObjectId> {
        let path = path.to_path();
        let mut content = File::open(content)?;
        match &self.objects {
            Objects::Library(repository) => {
                let has = |name| {
                    let value = repository.get_attr(&path, name, AttrCheckFlags::default());
                    matches!(
                        value.map(git2::AttrValue::from_string),
                        Ok(git2::AttrValue::String(_))
                    )
                };
                let is_misread = |key: &str| {
                    repository.config().and_then(|it| it.get_string(key)).ok() != self.text(key)
                };
                if !has("filter") && !has("working-tree-encoding") && !is_misread("core.autocrlf") {
                    let mut writer = repository.blob_writer(Some(&path))?;
                    io::copy(&mut content, &mut writer)?;
                    return Ok(writer.commit()?.into());
                }
                self.vet(FILTERS)?;
            }
            Objects::Installed(git) => {
                let mut git = git.command()?;
                let answer = output_of(git.args(["check-attr", "-z", "filter", "--"]).arg(&path))?;
                if !answer.ends_with(b"\0unspecified\0") || self.has_filter("unspecified") {
                    self.vet(FILTERS)?;
                }
            }
        }
        let mut git = self.host()?;
        git.args(["hash-object", "-w", "--stdin", "--path"]).arg(&path).stdin(content);
        ObjectId::printed(&output_of(&mut git)?)
    }

    fn has_filter(&self, name: &str) -> bool {
        let section = format!("filter.{name}.");
        self.settings.all().iter().any(|setting| setting.key.starts_with(&section))
    }

    pub fn wait_for_index(&self) -> Result<()> {
        let lock = self.folders.own.join("index.lock");
        for _ in 0..40 {
            if !lock.exists() {
                // An index that cannot be read could not follow the commit. Where git has to
                // write it, git may filter files to see if they have changed.
                return match &self.objects {
                    Objects::Library(it) if it.index()?.path().is_none() => self.vet(FILTERS),
                    Objects::Library(_) => Ok(()),
                    Objects::Installed(git) => git.staged().map(drop),
                };
            }
            thread::sleep(Duration::from_millis(50));
        }
        bail!("another git process holds {}", lock.display())
    }

    /// What the index holds right now.
    pub fn staged(&self) -> Result<Files> {
        let Objects::Library(repository) = &self.objects else { return self.objects.staged() };
        let mut index = repository.index()?;
        if index.path().is_some() {
            index.read(true)?;
        } else {
            index = index::stand_in(repository).context("git cannot list it")?;
        }
        Ok(objects::files_in(&index))
    }

    /// Call right after [`Self::staged`]. A split or sparse index stays so only if git writes it.
    pub fn stage(&self, updates: &[Update]) -> Result<()> {
        let mut git = match &self.objects {
            Objects::Installed(git) => git.command()?,
            Objects::Library(repository) => {
                let mut index = repository.index()?;
                // Git may filter files when it writes the index.
                let git = self.vet(FILTERS).and_then(|()| self.host());
                if git.is_err() && index.path().is_some() {
                    index::doubt_young_entries(repository, &mut index)?;
                    objects::fill(repository, &mut index, None, updates)?;
                    return Ok(index.write()?);
                }
                git?
            }
        };
        set_apart(&mut git);
        git.args(["update-index", "-z", "--index-info"]);
        feed(&mut git, &objects::index_rows(updates)).map(drop)
    }

    /// Moves HEAD only if it is still at `parent`.
    pub fn commit(
        &self,
        parent: Option<ObjectId>,
        tree: ObjectId,
        message: &str,
    ) -> Result<ObjectId> {
        let message = git2::message_prettify(message, None)?;
        let author = self.identity("author")?;
        let committer = self.identity("committer")?;
        let as_the_user = || -> Result<Command> {
            let mut git = self.host()?;
            for (role, who) in [("AUTHOR", &author), ("COMMITTER", &committer)] {
                git.env(format!("GIT_{role}_NAME"), &*String::from_utf8_lossy(who.name_bytes()));
                git.env(format!("GIT_{role}_EMAIL"), &*String::from_utf8_lossy(who.email_bytes()));
            }
            Ok(git)
        };
        let is_signed = self.setting("commit.gpgSign", false);
        let commit = match &self.objects {
            Objects::Library(repository) if !is_signed => {
                let parent = parent.map(|it| anyhow::Ok(repository.find_commit(it.oid()?)?));
                let parent = parent.transpose()?;
                let tree = repository.find_tree(tree.oid()?)?;
                let parents = Vec::from_iter(&parent);
                repository.commit(None, &author, &committer, &message, &tree, &parents)?.into()
            }
            _ => {
                is_signed.then(|| self.vet(&["gpg."])).transpose()?;
                let mut git = as_the_user()?;
                git.arg("commit-tree").args(is_signed.then_some("-S")).arg(tree.to_string());
                git.args(parent.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]));
                let failure = if is_signed { "cannot sign the commit" } else { "cannot commit" };
                ObjectId::printed(&feed(&mut git, message.as_bytes()).context(failure)?)?
            }
        };
        let entry = format!("commit: {}", message.lines().next().unwrap_or_default());
        let moved = match (as_the_user(), &self.objects) {
            (Err(_), Objects::Library(repository)) => move_head(repository, parent, commit, &entry),
            (git, _) => git.and_then(|mut git| {
                set_apart(&mut git);
                let old = parent.map(|parent| parent.to_string()).unwrap_or_default();
                git.args(["update-ref", "-m", &entry, "HEAD", &commit.to_string(), &old]);
                output_of(&mut git).map(drop)
            }),
        };
        moved.map(|()| commit).context("cannot move the branch")
    }

    /// In git's order of precedence, with a stand-in for CI machines that have none.
    fn identity(&self, role: &str) -> Result<Signature<'static>> {
        let find = |part: &str| {
            let variable = env::var(format!("GIT_{role}_{part}").to_uppercase()).ok();
            let sources = [
                variable,
                self.text(&format!("{role}.{part}")),
                self.text(&format!("user.{part}")),
            ];
            sources.into_iter().flatten().find(|value| !value.trim().is_empty())
        };
        let name = find("name").unwrap_or_else(|| "SnapContext".into());
        let email = find("email").or_else(|| env::var("EMAIL").ok().filter(|it| !it.is_empty()));
        Ok(Signature::now(&name, email.as_deref().unwrap_or("snapcontext@localhost"))?)
    }

    /// Refuses when the repository's own configuration names a program under these prefixes.
    pub(super) fn vet(&self, prefixes: &[&str]) -> Result<()> {
        const RUNS: [&str; 6] =
            ["program", "defaultkeycommand", "clean", "smudge", "process", "path"];
        const STOCK_LFS: [&str; 3] =
            ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];
        if self.programs == Programs::OfTrustedProject {
            return Ok(());
        }
        // Only git's own list is sure to hold all that git would run.
        anyhow::ensure!(self.settings.are_gits_own, "this needs git 2.26 or later on PATH");
        for Setting { key, value, is_the_repositorys } in self.settings.all() {
            if *is_the_repositorys
                && prefixes.iter().any(|prefix| key.starts_with(prefix))
                && key.rsplit('.').next().is_some_and(|last| RUNS.contains(&last))
                && !STOCK_LFS.contains(&value.as_str())
            {
                bail!(
                    Problem::failed(format!(
                        "the repository's own {key} would run a program on this machine"
                    ))
                    .hint("pass --trust-project, or set that key in your own git configuration")
                );
            }
        }
        Ok(())
    }

    pub(super) fn host(&self) -> Result<Command> {
        repo::host_git(&self.top).context("this needs the git program, which is not on PATH")
    }
}

/// For a machine without git.
fn move_head(
    repository: &git2::Repository,
    from: Option<ObjectId>,
    to: ObjectId,
    entry: &str,
) -> Result<()> {
    let head = repository.find_reference("HEAD")?;
    let branch = String::from_utf8_lossy(head.symbolic_target_bytes().unwrap_or(b"HEAD"));
    match from {
        Some(from) => {
            repository.reference_matching(&branch, to.oid()?, true, from.oid()?, entry)?
        }
        None => repository.reference(&branch, to.oid()?, false, entry)?,
    };
    Ok(())
}
