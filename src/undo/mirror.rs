//! Makes a folder a copy of the project as it is now, uncommitted work and repository included.
//!
//! Invariant: a file that the copy's builds have seen never changes without getting a new time,
//! and build output is never copied, so no build tool mistakes one tree for another.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use crate::git::ignore_rules::Rules;
use crate::git::objects::Objects;
use crate::git::repo::{self, Folders, Repo};
use crate::platform::log::LogError;
use crate::platform::{remove_tree, symlink};

const DEPENDENCIES: &[&str] =
    &["node_modules", "vendor", "deps", "Pods", "bower_components", ".bundle", ".tox", ".pixi"];
const ENVIRONMENT_MARKS: &[&str] = &["pyvenv.cfg", "conda-meta"];
const BUILD_OUTPUT: &[&str] = &["__pycache__", "target", "_build", ".build", ".gradle", ".next"];
/// An ignored folder that is larger is taken for data, and shared.
const LARGEST_IGNORED: u64 = 64 << 20;
const LARGEST_COPY: u64 = 2 << 30;
const REMOVERS: usize = 16;

/// The times of the copied files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Times {
    New,
    /// For a fresh copy that is to be laid over the project's own build output.
    Kept,
}

/// Folders that the copy lacks, relative to the root.
#[derive(Default)]
pub struct Mirrored {
    /// Dependencies and data. They are left empty, for the project's own to be mounted there.
    pub shared: Vec<PathBuf>,
    pub build_output: Vec<PathBuf>,
}

/// Brings `copy` up to date. Ignored secrets are left out.
pub fn mirror(
    root: &Path,
    copy: &Path,
    is_secret: &dyn Fn(&Path) -> bool,
    times: Times,
) -> Result<Mirrored> {
    let top = repo::find_top(root);
    // Nothing is committed from a copy whose times are kept, so it can do without the repository.
    let top = top.filter(|top| times == Times::New || *top == root);
    ensure!(top.is_none_or(|top| top == root), "the project is only a part of its repository");
    ensure!(!copy.starts_with(root), "the state folder lies inside the project");
    let repository = top.map(Objects::open).transpose()?;
    let mut mirror = Mirror {
        times,
        root,
        copy,
        is_secret,
        git: repository.as_ref().map(|repository| (repository, Repo::at(root))),
        rules: RefCell::default(),
        lacking: Mirrored::default(),
        bytes: 0,
    };
    fs::create_dir_all(copy)?;
    mirror.folder(Path::new(""))?;
    if let Some(top) = top {
        copy_repository(&Folders::of(top)?, &copy.join(".git")).context("cannot copy .git")?;
    }
    Ok(mirror.lacking)
}

struct Mirror<'a> {
    root: &'a Path,
    copy: &'a Path,
    is_secret: &'a dyn Fn(&Path) -> bool,
    git: Option<(&'a Objects, Repo)>,
    /// By folder, for a repository that libgit2 cannot open.
    rules: RefCell<HashMap<PathBuf, Rules>>,
    times: Times,
    lacking: Mirrored,
    bytes: u64,
}

impl Mirror<'_> {
    fn folder(&mut self, folder: &Path) -> Result<()> {
        let mut kept = BTreeSet::new();
        for name in names(&self.root.join(folder))? {
            let path = folder.join(&name);
            let copied = self.entry(&path);
            if copied.with_context(|| format!("cannot copy {}", path.display()))? {
                kept.insert(name);
            }
        }
        for name in names(&self.copy.join(folder))?.into_iter().filter(|it| !kept.contains(it)) {
            let path = folder.join(name);
            // Python trusts a cached module that is of the same second and size as its source.
            if path.ends_with("__pycache__") || !self.is_build_output(self.copy, &path) {
                remove_tree(&self.copy.join(path))?;
            }
        }
        Ok(())
    }

    /// Whether the copy now has it.
    fn entry(&mut self, path: &Path) -> Result<bool> {
        let (from, to) = (self.root.join(path), self.copy.join(path));
        let found = fs::symlink_metadata(&from)?;
        if path.ends_with(".git") || (self.is_secret)(path) && self.is_ignored(path) {
            return Ok(false);
        }
        if found.is_dir() {
            let is_dependency = self.is_dependency(path);
            if !is_dependency && self.is_build_output(self.root, path) {
                let is_built = BUILD_OUTPUT[1..].iter().any(|name| path.ends_with(name));
                self.lacking.build_output.extend(is_built.then(|| path.to_owned()));
                return Ok(false);
            }
            if !fs::symlink_metadata(&to).is_ok_and(|it| it.is_dir()) {
                remove_tree(&to)?;
                fs::create_dir(&to)?;
            }
            if is_dependency || self.is_ignored(path) && exceeds(&from, &mut { LARGEST_IGNORED }) {
                self.lacking.shared.push(path.to_owned());
            } else {
                self.folder(path)?;
            }
        } else if found.is_symlink() {
            remove_tree(&to)?;
            symlink(&fs::read_link(&from)?, &to)?;
        } else if found.is_file() {
            self.bytes += found.len();
            ensure!(self.bytes <= LARGEST_COPY, "the project is over {} GiB", LARGEST_COPY >> 30);
            let is_alike = fs::symlink_metadata(&to).is_ok_and(|it| {
                it.is_file() && it.len() == found.len() && it.permissions() == found.permissions()
            });
            if !is_alike || fs::read(&from)? != fs::read(&to)? {
                remove_tree(&to)?;
                fs::copy(&from, &to)?;
                if self.times == Times::Kept {
                    let file = fs::File::options().write(cfg!(windows)).read(true).open(&to)?;
                    file.set_modified(found.modified()?)?;
                }
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Without git, nothing says what is ignored, and the name alone decides.
    fn is_ignored(&self, path: &Path) -> bool {
        self.git.as_ref().is_some_and(|(repository, _)| {
            let is_ignored = match repository {
                Objects::Library(repository) => repository.is_path_ignored(path).unwrap_or(false),
                Objects::Installed(_) => {
                    let whole = self.root.join(path);
                    self.rules_in(path.parent().unwrap_or(path)).is_ignored(&whole, whole.is_dir())
                }
            };
            is_ignored && !self.is_tracked(path)
        })
    }

    fn rules_in(&self, folder: &Path) -> Rules {
        if let Some(known) = self.rules.borrow().get(folder) {
            return known.clone();
        }
        let above = folder.parent().map_or_else(|| Rules::above(self.root), |it| self.rules_in(it));
        let rules = above.with_gitignore(&self.root.join(folder));
        self.rules.borrow_mut().insert(folder.to_owned(), rules.clone());
        rules
    }

    fn is_tracked(&self, path: &Path) -> bool {
        self.git.as_ref().is_some_and(|(_, repo)| repo.tracks(&self.root.join(path)))
    }

    fn is_dependency(&self, path: &Path) -> bool {
        let holds = |mark: &&str| self.root.join(path).join(mark).exists();
        let is_certain = path.ends_with("node_modules") || ENVIRONMENT_MARKS.iter().any(holds);
        is_certain && !self.is_tracked(path)
            || DEPENDENCIES.iter().any(|name| path.ends_with(name)) && self.is_ignored(path)
    }

    fn is_build_output(&self, base: &Path, path: &Path) -> bool {
        let is_certain =
            path.ends_with("__pycache__") || base.join(path).join("CACHEDIR.TAG").exists();
        is_certain && !self.is_tracked(path)
            || BUILD_OUTPUT.iter().any(|name| path.ends_with(name)) && self.is_ignored(path)
    }
}

fn names(folder: &Path) -> io::Result<Vec<OsString>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}

fn exceeds(folder: &Path, left: &mut u64) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| match entry.metadata() {
        Ok(found) if found.is_dir() => exceeds(&entry.path(), left),
        // Many small files cost as much as a few large ones.
        Ok(found) => left.checked_sub(found.len().max(4096)).map(|rest| *left = rest).is_none(),
        Err(_) => false,
    })
}

/// A repository of the copy's own, with the same history and index. It names no outside path,
/// so it works wherever the copy is mounted.
fn copy_repository(Folders { own, common }: &Folders, to: &Path) -> Result<()> {
    fs::create_dir_all(to.join("refs"))?;
    copy_all(&common.join("objects"), &to.join("objects"), &|from, to| {
        fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
    })?;
    let plain = |from: &Path, to: &Path| fs::copy(from, to).map(drop);
    for name in ["config", "refs", "reftable", "packed-refs", "shallow", "info"] {
        copy_all(&common.join(name), &to.join(name), &plain)?;
    }
    for name in ["HEAD", "index"] {
        copy_all(&own.join(name), &to.join(name), &plain)?;
    }
    // A split index keeps most of its entries in these.
    for name in fs::read_dir(own)?.flatten().map(|entry| entry.file_name()) {
        if name.as_encoded_bytes().starts_with(b"sharedindex.") {
            copy_all(&own.join(&name), &to.join(&name), &plain)?;
        }
    }
    let mut config = git2::Config::open(&to.join("config"))?;
    // It is seldom set. Left in place, it would point git in the copy at the user's own files.
    if let Err(error) = config.remove("core.worktree")
        && error.code() != git2::ErrorCode::NotFound
    {
        return Err(error.into());
    }
    Ok(config.set_bool("core.bare", false)?)
}

fn copy_all(
    from: &Path,
    to: &Path,
    copy: &dyn Fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    match fs::symlink_metadata(from) {
        Ok(found) if found.is_dir() => {
            fs::create_dir_all(to)?;
            names(from)?
                .iter()
                .try_for_each(|name| copy_all(&from.join(name), &to.join(name), copy))
        }
        Ok(found) if found.is_file() => copy(from, to),
        _ => Ok(()),
    }
}

/// Removes whole trees, the deepest folders first and several at a time, since each removal of a
/// folder waits for the disk.
pub fn remove_trees(tops: &[PathBuf]) -> io::Result<()> {
    let mut levels = vec![tops.to_vec()];
    while let Some(level) = levels.last().filter(|level| !level.is_empty()) {
        let real = level.iter().filter(|folder| !folder.is_symlink());
        let entries = real.flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let below: Vec<PathBuf> = folders.map(|entry| entry.path()).collect();
        levels.push(below);
    }
    for level in levels.iter().rev() {
        std::thread::scope(|scope| {
            for share in level.chunks(level.len().div_ceil(REMOVERS).max(1)) {
                // What cannot be removed yet is tried again with its parent.
                scope
                    .spawn(move || share.iter().for_each(|folder| remove_tree(folder).log_error()));
            }
        });
    }
    tops.iter().try_for_each(|top| remove_tree(top))
}
