//! Read-only access to a repository, which is untrusted input: `GIT_*` variables and
//! `core.worktree` are not obeyed, no lock is taken, and none of its programs is started.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Once, OnceLock};
use std::{env, fs};

use anyhow::Context;
use git2::{ErrorCode, Repository, RepositoryOpenFlags};

use super::settings::Settings;
use super::{Id, index};
use crate::platform::metadata::read_small;
use crate::platform::{metadata, os_name, program_outside};
use crate::workspace::holds_the_home;
use crate::workspace::rel_path::RelPath;

pub(super) const SWITCHED_OFF: [&str; 2] = ["core.fsmonitor=", "core.hooksPath=/dev/null"];

/// The nearest folder, from `folder` up, that holds a `.git`. A repository of dotfiles does not
/// count for the folders beneath it.
pub fn find_top(folder: &Path) -> Option<&Path> {
    let top = folder.ancestors().find(|top| fs::symlink_metadata(top.join(".git")).is_ok());
    top.filter(|top| *top == folder || !holds_the_home(top))
}

pub fn open(top: &Path) -> Result<Repository, git2::Error> {
    static ANY_OWNER: Once = Once::new();
    // Git distrusts another user's repository because it would run its programs. We run none, and
    // in a container the project usually has another owner.
    // SAFETY: this sets one integer in libgit2, once, before this module opens a repository.
    ANY_OWNER.call_once(|| drop(unsafe { git2::opts::set_verify_owner_validation(false) }));
    let repository = Repository::open_ext(top, RepositoryOpenFlags::NO_SEARCH, [""; 0])?;
    repository.set_workdir(top, false)?;
    Ok(repository)
}

/// Like [`open`], for showing or writing history. A `.git` file or link could name any repository
/// on this machine, so that one must name this folder in return.
pub fn open_own(top: &Path) -> anyhow::Result<Repository> {
    let repository = open(top).context("git is unreadable")?;
    Folders::of(top)?;
    // Status, diffs and attributes all look at the index. One that is damaged fails there.
    if let Ok(mut index) = index::read(&repository)
        && index.path().is_none()
    {
        repository.set_index(&mut index)?;
    }
    Ok(repository)
}

/// Where a repository keeps its files. Only in a linked worktree do the two differ.
pub struct Folders {
    pub own: PathBuf,
    pub common: PathBuf,
}

impl Folders {
    /// Fails unless the repository names `top` in return.
    pub fn of(top: &Path) -> anyhow::Result<Self> {
        let own = fs::canonicalize(git_folder(top)).context("git is unreadable")?;
        let common = fs::canonicalize(common_folder(&own))?;
        let leads_to =
            |path: &Path, goal: &Path| fs::canonicalize(own.join(path)).is_ok_and(|it| it == goal);
        let is_own = if own == common {
            let names_top = |file: &&str| {
                let config = git2::Config::open(&own.join(file));
                config
                    .and_then(|it| it.get_path("core.worktree"))
                    .is_ok_and(|it| leads_to(&it, top))
            };
            own.starts_with(top) || ["config", "config.worktree"].iter().any(names_top)
        } else {
            let pointer = os_name(read_small(&own.join("gitdir")).trim_ascii());
            own.starts_with(&common) && leads_to(pointer.as_ref(), &top.join(".git"))
        };
        anyhow::ensure!(
            is_own,
            "`.git` points to {}, which does not point back; if it belongs here, set its core.worktree",
            common.display()
        );
        Ok(Self { own, common })
    }
}

/// A setting in the repository's own file, whatever the repository's format.
pub fn own_setting(top: &Path, key: &str) -> Option<String> {
    let file = common_folder(&git_folder(top)).join("config");
    git2::Config::open(&file).ok()?.get_string(key).ok()
}

/// HEAD of the repository around `root`, if there is one with a commit.
pub fn head(root: &Path) -> Option<Head> {
    Repo::at(find_top(root)?).head().ok()?
}

/// The commit that HEAD names, unless the branch has none yet.
pub fn head_commit(repository: &Repository) -> Result<Option<git2::Commit<'_>>, git2::Error> {
    match repository.head() {
        Ok(head) => head.peel_to_commit().map(Some),
        Err(error) if error.code() == ErrorCode::UnbornBranch => Ok(None),
        Err(error) => Err(error),
    }
}

/// What a scan needs to know about a repository.
pub struct Repo {
    pub top: PathBuf,
    /// `None` when libgit2 cannot read the objects.
    pub objects: Option<PathBuf>,
    pub excludes: Vec<PathBuf>,
    pub ignores_case: bool,
    /// Changes whenever the index does.
    pub stamp: u64,
    index: OnceLock<Result<Index, String>>,
}

/// Paths from the top, with their blobs where those have a SHA-1.
type Index = BTreeMap<Vec<u8>, Option<Id>>;

impl Repo {
    pub fn at(top: &Path) -> Self {
        let repository = open(top).ok();
        let own = repository.as_ref().map_or_else(|| git_folder(top), |it| it.path().to_owned());
        let common =
            repository.as_ref().map_or_else(|| common_folder(&own), |it| it.commondir().to_owned());
        // Reftables change how branches are kept, and not objects.
        let has_usual_objects = || {
            own_setting(top, "extensions.refStorage").is_some()
                && own_setting(top, "extensions.objectFormat").is_none_or(|it| it == "sha1")
        };
        let config = repository.as_ref().and_then(|repository| repository.config().ok());
        let configured = config.as_ref().and_then(|it| it.get_path("core.excludesFile").ok());
        let has_condition = |config: &git2::Config| {
            config.entries(Some("^includeif.hasconfig:")).is_ok_and(|mut it| it.next().is_some())
        };
        let configured = match &repository {
            Some(repository) if config.as_ref().is_some_and(has_condition) => {
                Settings::of(repository, top).path("core.excludesFile")
            }
            Some(_) => configured,
            None => Settings::of_git(top).and_then(|it| it.path("core.excludesFile")),
        };
        let ignores_case = config.is_some_and(|it| it.get_bool("core.ignoreCase") == Ok(true));
        let global = configured.or_else(ignore::gitignore::gitconfig_excludes_path);
        let index = fs::metadata(own.join("index")).ok().map(|found| metadata::stamp(&found));
        Self {
            top: top.to_owned(),
            objects: (repository.is_some() || has_usual_objects()).then(|| common.join("objects")),
            excludes: global.into_iter().chain([common.join("info/exclude")]).collect(),
            stamp: metadata::fingerprint((top, index, repository.is_some(), ignores_case)),
            ignores_case,
            index: OnceLock::new(),
        }
    }

    pub fn index(&self) -> Result<&Index, &String> {
        let read = || read_index(&self.top).or_else(|error| list_files(&self.top).ok_or(error));
        self.index.get_or_init(|| read().map_err(|error| error.message().to_owned())).as_ref()
    }

    /// `Some` for a tracked file, with its blob if known.
    pub fn entry(&self, path: &Path) -> Option<Option<Id>> {
        self.index().ok()?.get(self.key(path)?.as_bytes()).copied()
    }

    /// Whether the path, or anything under it, is tracked.
    pub fn tracks(&self, path: &Path) -> bool {
        let (Ok(index), Some(key)) = (self.index(), self.key(path)) else { return false };
        let prefix = [key.as_bytes(), b"/"].concat();
        let mut later = index.range::<[u8], _>((Bound::Included(&*prefix), Bound::Unbounded));
        index.contains_key(key.as_bytes())
            || later.next().is_some_and(|(path, _)| path.starts_with(&prefix))
    }

    fn key(&self, path: &Path) -> Option<RelPath> {
        RelPath::new(path.strip_prefix(&self.top).ok()?)
    }

    pub fn head(&self) -> Result<Option<Head>, String> {
        let in_process =
            open(&self.top).and_then(|repository| {
                Ok(head_commit(&repository)?.map(|commit| Head {
                    commit: commit.id().to_string(),
                    tree: commit.tree_id().to_string(),
                    branch: repository.head().ok().filter(git2::Reference::is_branch).map(
                        |branch| String::from_utf8_lossy(branch.shorthand_bytes()).into_owned(),
                    ),
                }))
            });
        in_process.or_else(|error| {
            let answers = |arguments: &[&str]| git(&self.top, arguments).is_some();
            let branch = git(&self.top, &["symbolic-ref", "-q", "--short", "HEAD"]);
            let branch = branch.map(|name| String::from_utf8_lossy(&name).trim().to_owned());
            if open(&self.top).is_err()
                && branch.is_some()
                && !answers(&["rev-parse", "-q", "--verify", "HEAD"])
            {
                return Ok(None);
            }
            let lines = git(&self.top, &["rev-parse", "HEAD", "HEAD^{tree}"]).unwrap_or_default();
            let lines = String::from_utf8_lossy(&lines);
            let (commit, tree) = lines.trim().split_once('\n').ok_or(error.message())?;
            Ok(Some(Head { commit: commit.to_owned(), tree: tree.to_owned(), branch }))
        })
    }
}

#[derive(Clone, Debug)]
pub struct Head {
    pub commit: String,
    pub tree: String,
    pub branch: Option<String>,
}

fn git_folder(top: &Path) -> PathBuf {
    let pointer = read_small(&top.join(".git"));
    top.join(os_name(pointer.strip_prefix(b"gitdir:").unwrap_or(b".git").trim_ascii()))
}

fn common_folder(own: &Path) -> PathBuf {
    own.join(os_name(read_small(&own.join("commondir")).trim_ascii()))
}

fn read_index(top: &Path) -> Result<Index, git2::Error> {
    Ok(open(top)?.index()?.iter().map(|entry| (entry.path, Id::from_git(entry.id))).collect())
}

/// For what libgit2 cannot read: split and sparse indexes, reftables, SHA-256.
fn list_files(top: &Path) -> Option<Index> {
    let listing = git(top, &["ls-files", "--stage", "--sparse", "-z"])?;
    let row = |row: &[u8]| {
        let (fields, path) = row.split_at(memchr::memchr(b'\t', row)?);
        let id = String::from_utf8_lossy(fields).split(' ').nth(1)?.to_owned();
        Some((path[1..].to_vec(), Id::try_from(id).ok()))
    };
    Some(listing.split(|byte| *byte == 0).filter_map(row).collect())
}

pub(crate) fn git(top: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
    let output = host_git(top)?.args(arguments).output().ok()?;
    output.status.success().then_some(output.stdout)
}

/// The installed git, with hooks, the file monitor and the network off. Filters and signers stay
/// on: a caller whose subcommand starts those must vet them.
pub fn host_git(top: &Path) -> Option<Command> {
    let mut command = Command::new(program_outside("git", top)?);
    for (name, _) in env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("GIT_") && !name.starts_with("GIT_CONFIG_"))
        {
            command.env_remove(name);
        }
    }
    command
        .current_dir(top)
        .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_OPTIONAL_LOCKS", "0")])
        .args(["--git-dir=.git", "--work-tree=.", "--no-pager"])
        .args(SWITCHED_OFF.iter().flat_map(|setting| ["-c", setting]))
        .stdin(Stdio::null());
    Some(command)
}
