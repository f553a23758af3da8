//! Writes to the user's repository. Objects are written in process, unless the user's signer or a
//! filter such as LFS must run. Whatever takes a lock is left to the installed git, which finishes
//! and unlocks even if we are killed.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, bail};
use git2::{AttrCheckFlags, BranchType, Oid, Repository, RepositoryState, Signature};

use super::repo;
use super::settings::{Setting, Settings};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::set_apart;
use crate::workspace::rel_path::RelPath;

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
    pub repository: Repository,
    pub top: PathBuf,
    /// The project's root, from the top.
    pub prefix: RelPath,
    pub settings: Settings,
    programs: Programs,
}

/// Fails now where each commit would fail later, after its step was paid for.
pub fn check_for_commits(root: &Path) -> Result<(), Problem> {
    let Some(Err(error)) = repo::find_top(root).map(repo::open) else { return Ok(()) };
    let message = format!(
        "no commit can be made in this repository, as with reftables or SHA-256: {}",
        error.message()
    );
    Err(Problem::usage(message).hint("add --no-git-commit, and commit by hand"))
}

/// Switches to a branch, which is made at HEAD if it does not exist. Local changes come along.
pub fn switch_branch(root: &Path, name: &str, programs: Programs) -> Result<()> {
    let full = format!("refs/heads/{name}");
    if name.contains('\0') || !git2::Branch::name_is_valid(name)? {
        bail!(Problem::usage(format!("{name:?} is not a valid branch name")));
    }
    let git = Git::open(root, programs)?;
    let (repository, head) = (&git.repository, git.head()?);
    match (repository.find_branch(name, BranchType::Local), head) {
        (Ok(branch), _) if branch.get().target() != head => {
            git.vet(&["filter.", "lfs."])?;
            let switch = ["switch", "--quiet", "--no-guess", "--no-recurse-submodules", name];
            return run(git.host()?.args(switch)).map(drop);
        }
        (Err(_), Some(head)) => {
            drop(repository.branch(name, &repository.find_commit(head)?, false)?)
        }
        _ => {}
    }
    Ok(repository.set_head(&full)?)
}

impl Git {
    pub fn open(root: &Path, programs: Programs) -> Result<Self> {
        let Some(top) = repo::find_top(root) else {
            bail!(Problem::usage("this folder is not in a git repository").hint("run `git init`"));
        };
        let repository = repo::open_own(top)?;
        if !matches!(repository.state(), RepositoryState::Clean) {
            bail!(
                Problem::failed("git is in the middle of a merge, rebase or the like")
                    .hint("finish or abort that first")
            );
        }
        let prefix = root.strip_prefix(top).ok().and_then(RelPath::new).unwrap_or_default();
        let settings = Settings::of(&repository, top);
        Ok(Self { repository, top: top.to_owned(), prefix, settings, programs })
    }

    pub fn head(&self) -> Result<Option<Oid>> {
        Ok(repo::head_commit(&self.repository)?.map(|commit| commit.id()))
    }

    pub fn is_on_branch(&self, commit: &str) -> bool {
        let (Ok(commit), Ok(Some(head))) = (commit.parse::<Oid>(), self.head()) else {
            return false;
        };
        head == commit || self.repository.graph_descendant_of(head, commit).unwrap_or(false)
    }

    pub fn setting(&self, key: &str, default: bool) -> bool {
        self.settings.switch(key).unwrap_or(default)
    }

    fn text(&self, key: &str) -> Option<String> {
        self.settings.text(key).map(String::from)
    }

    /// Stores the file `content` as `git add` would store it at `path`.
    pub fn clean(&self, path: &RelPath, content: &Path) -> Result<Oid> {
        let (path, mut content) = (path.to_path(), File::open(content)?);
        let has = |name| {
            let value = self.repository.get_attr(&path, name, AttrCheckFlags::default());
            matches!(value.map(git2::AttrValue::from_string), Ok(git2::AttrValue::String(_)))
        };
        let is_misread = |key: &str| {
            self.repository.config().and_then(|it| it.get_string(key)).ok() != self.text(key)
        };
        if has("filter") || has("working-tree-encoding") || is_misread("core.autocrlf") {
            self.vet(&["filter.", "lfs."])?;
            let mut git = self.host()?;
            git.args(["hash-object", "-w", "--stdin", "--path"]).arg(&path).stdin(content);
            return Ok(run(&mut git)?.parse()?);
        }
        let mut writer = self.repository.blob_writer(Some(&path))?;
        io::copy(&mut content, &mut writer)?;
        Ok(writer.commit()?)
    }

    pub fn wait_for_index(&self) -> Result<()> {
        let lock = self.repository.path().join("index.lock");
        for _ in 0..40 {
            if !lock.exists() {
                // An index that cannot be read could not follow the commit. Where git has to
                // write it, git may filter files to see if they have changed.
                let is_ours_to_write = self.repository.index()?.path().is_some();
                return if is_ours_to_write { Ok(()) } else { self.vet(&["filter.", "lfs."]) };
            }
            thread::sleep(Duration::from_millis(50));
        }
        bail!("another git process holds {}", lock.display())
    }

    /// Git may filter files when it writes the index.
    pub fn can_stage(&self) -> bool {
        self.host().is_ok() && self.vet(&["filter.", "lfs."]).is_ok()
    }

    /// Has git change the index, by rows of `update-index -z --index-info`.
    pub fn stage(&self, rows: &[u8]) -> Result<()> {
        let mut input = tempfile::tempfile_in(self.repository.path())?;
        input.write_all(rows)?;
        input.rewind()?;
        let mut git = self.host()?;
        set_apart(&mut git);
        run(git.args(["update-index", "-z", "--index-info"]).stdin(input)).map(drop)
    }

    /// Moves HEAD only if it is still at `parent`.
    pub fn commit(&self, parent: Option<Oid>, tree: Oid, message: &str) -> Result<Oid> {
        let repository = &self.repository;
        let message = git2::message_prettify(message, None)?;
        let (author, committer) = (self.identity("author")?, self.identity("committer")?);
        let sign_as = |git: &mut Command| {
            for (role, who) in [("AUTHOR", &author), ("COMMITTER", &committer)] {
                git.env(format!("GIT_{role}_NAME"), &*String::from_utf8_lossy(who.name_bytes()));
                git.env(format!("GIT_{role}_EMAIL"), &*String::from_utf8_lossy(who.email_bytes()));
            }
        };
        let commit: Oid = if self.setting("commit.gpgSign", false) {
            self.vet(&["gpg."])?;
            let mut git = self.host()?;
            sign_as(&mut git);
            git.args(["commit-tree", "-S", "-m", &message, &tree.to_string()]);
            git.args(parent.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]));
            run(&mut git).context("cannot sign the commit")?.parse()?
        } else {
            let parent = parent.map(|parent| repository.find_commit(parent)).transpose()?;
            let (tree, parents) = (repository.find_tree(tree)?, Vec::from_iter(&parent));
            repository.commit(None, &author, &committer, &message, &tree, &parents)?
        };
        let head = repository.find_reference("HEAD")?;
        let branch = String::from_utf8_lossy(head.symbolic_target_bytes().unwrap_or(b"HEAD"));
        let entry = format!("commit: {}", message.lines().next().unwrap_or_default());
        if let Ok(mut git) = self.host() {
            sign_as(&mut git);
            set_apart(&mut git);
            let old = parent.map(|parent| parent.to_string()).unwrap_or_default();
            git.args(["update-ref", "-m", &entry, "HEAD", &commit.to_string(), &old]);
            return run(&mut git).map(|_| commit).context("cannot move the branch");
        }
        match parent {
            Some(parent) => repository.reference_matching(&branch, commit, true, parent, &entry),
            None => repository.reference(&branch, commit, false, &entry),
        }
        .context("cannot move the branch")?;
        Ok(commit)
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
    fn vet(&self, prefixes: &[&str]) -> Result<()> {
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

    fn host(&self) -> Result<Command> {
        repo::host_git(&self.top).context("this needs the git program, which is not on PATH")
    }
}

fn run(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot start git")?;
    if !output.status.success() {
        bail!("git: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
