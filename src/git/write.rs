//! Writes to the user's repository: in process, except where the user's signer or a filter such as
//! LFS must run.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, bail};
use git2::{AttrCheckFlags, BranchType, Oid, Repository, RepositoryState, Signature};

use super::repo;
use crate::config::Project;
use crate::platform::problem::Problem;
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
    programs: Programs,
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
        Ok(Self { repository, top: top.to_owned(), prefix, programs })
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
        self.repository.config().and_then(|config| config.get_bool(key)).unwrap_or(default)
    }

    fn text(&self, key: &str) -> Option<String> {
        self.repository.config().and_then(|config| config.get_string(key)).ok()
    }

    /// Stores the file `content` as `git add` would store it at `path`.
    pub fn clean(&self, path: &RelPath, content: &Path) -> Result<Oid> {
        let (path, mut content) = (path.to_path(), File::open(content)?);
        let has = |name| {
            let value = self.repository.get_attr(&path, name, AttrCheckFlags::default());
            matches!(value.map(git2::AttrValue::from_string), Ok(git2::AttrValue::String(_)))
        };
        if has("filter") || has("working-tree-encoding") {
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

    /// Has git change the index, by rows of `update-index -z --index-info`.
    pub fn stage(&self, rows: &[u8]) -> Result<()> {
        let mut input = tempfile::tempfile_in(self.repository.path())?;
        input.write_all(rows)?;
        input.rewind()?;
        run(self.host()?.args(["update-index", "-z", "--index-info"]).stdin(input)).map(drop)
    }

    /// Moves HEAD only if it is still at `parent`.
    pub fn commit(&self, parent: Option<Oid>, tree: Oid, message: &str) -> Result<Oid> {
        let repository = &self.repository;
        let message = git2::message_prettify(message, None)?;
        let (author, committer) = (self.identity("author")?, self.identity("committer")?);
        let commit = if self.setting("commit.gpgSign", false) {
            self.vet(&["gpg."])?;
            let mut git = self.host()?;
            for (role, who) in [("AUTHOR", &author), ("COMMITTER", &committer)] {
                git.env(format!("GIT_{role}_NAME"), &*String::from_utf8_lossy(who.name_bytes()));
                git.env(format!("GIT_{role}_EMAIL"), &*String::from_utf8_lossy(who.email_bytes()));
            }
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
        // Git itself is asked, since it follows includes that libgit2 does not.
        let listing = run(self.host()?.args(["config", "--list", "--show-scope", "-z"]))?;
        let mut fields = listing.split('\0');
        while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            if matches!(scope, "local" | "worktree")
                && prefixes.iter().any(|prefix| key.starts_with(prefix))
                && key.rsplit('.').next().is_some_and(|last| RUNS.contains(&last))
                && !STOCK_LFS.contains(&value)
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
