//! State is filed under a project's path, but belongs to the project. So it moves along when the
//! folder does, and is set apart when another project takes its place.
//!
//! Nothing is written into the project: it is known by what a move keeps.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::{Home, Project};
use crate::git::repo;
use crate::memory;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::versioned::{read_versioned, write_versioned};
use crate::platform::{create_private_folder, inode, remove_tree};
use crate::policy::RuleStore;
use crate::sandbox::Grants;

const FILE: &str = "project.json";
const MOST_EARLIER: usize = 8;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    root: PathBuf,
    marks: Marks,
    /// Any commit of the repository, by which a new clone of it is known.
    commit: Option<String>,
    origin: Option<String>,
    /// The `.git` folders of the clones that stood here before.
    #[serde(default)]
    earlier: Vec<Mark>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Marks {
    folder: Mark,
    git: Option<Mark>,
    /// When the repository was made. A move to another disk keeps this, and a clone does not.
    made: Option<u64>,
}

/// An inode alone will not do, since a new folder often gets that of one just deleted.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Mark {
    inode: u64,
    born: Option<u64>,
}

/// Call before any state of `root` is read. Returns what the user should hear.
pub fn claim_state(home: &Home, root: &Path) -> Result<Vec<String>, Problem> {
    // Such a path cannot be stored. Its state stays filed under it.
    let Some(marks) = Marks::of(root).filter(|_| root.to_str().is_some()) else {
        return Ok(Vec::new());
    };
    let is_current = |known: &Identity| {
        known.marks == marks && (known.commit.is_some() || repo::head(root).is_none())
    };
    if filed_under(home, root).is_some_and(|known| is_current(&known)) {
        return Ok(Vec::new());
    }
    let data = home.writable().join("data");
    let lock = create_private_folder(&data)
        .and_then(|()| File::create(data.with_file_name("projects.lock")));
    // Where nothing can be stored, nothing can be moved either. Whoever needs to write says so.
    let Ok(lock) = lock else { return Ok(Vec::new()) };
    lock.lock().log_error();
    let claimed = claim(home, &data, Identity::of(root, marks));
    Ok(claimed.context("this project's saved state could not be moved")?)
}

fn claim(home: &Home, data: &Path, mut here: Identity) -> Result<Vec<String>> {
    let root = &here.root.clone();
    let mut notices = Vec::new();
    let filed = filed_under(home, root);
    if !filed.as_ref().is_some_and(|known| known.is_folder_of(&here)) {
        let others: Vec<Identity> = all_in(data).filter(|it| it.root != *root).collect();
        let earlier = others.iter().find(|it| it.has_moved_to(&here));
        let is_anothers = |known: &Identity| {
            earlier.is_some() || !known.is_cloned_in(root) || known.lives_on_beside()
        };
        if let Some(known) = filed.filter(is_anothers) {
            let apart = format!("{} (replaced {:08x})", root.display(), fastrand::u32(..));
            relocate(home, &known, apart.as_ref())?;
            notices.push(format!(
                "{} now holds another project; the earlier one's rules, grants, memory and undo \
                 do not apply here, and will follow it if it was moved",
                root.display()
            ));
        }
        let was_here = |it: &&Identity| here.marks.git.is_some_and(|git| it.earlier.contains(&git));
        if let Some(earlier) = earlier {
            relocate(home, earlier, root)?;
            notices
                .push("this project has moved, and its rules, memory and undo came along".into());
        } else if let Some(heir) = others.iter().find(was_here) {
            RuleStore::of(home).copy_restrictions(&heir.root, root)?;
            notices.push(format!(
                "this project has moved, and a new clone at {} took over its state; its deny and \
                 ask rules hold here too",
                heir.root.display()
            ));
        }
    }
    if let Some(known) = filed_under(home, root) {
        let replaced =
            known.marks.git.filter(|git| git.born.is_some() && !known.is_folder_of(&here));
        here.earlier = replaced.into_iter().chain(known.earlier).take(MOST_EARLIER).collect();
    }
    // A full disk must not keep anyone from reading.
    write_versioned(&home.project_data(root).join(FILE), &here).log_error();
    note_projects_with_rules(home);
    Ok(notices)
}

/// Drops the undo steps and caches of projects that are gone, once all their steps are too old to
/// keep. Their rules, memory and conversations stay, in case they turn up again.
pub fn forget_the_gone(project: &Project) {
    let home = &project.home;
    let kept = Duration::from_secs(project.settings.undo.history_days.saturating_mul(86_400));
    let is_recent = |path: PathBuf| {
        let changed = fs::metadata(path).and_then(|found| found.modified());
        changed.is_ok_and(|time| time.elapsed().ok().is_none_or(|age| age < kept))
    };
    let data = home.writable().join("data");
    for Identity { root, .. } in
        all_in(&data).filter(|it| matches!(it.root.try_exists(), Ok(false)))
    {
        let folder = home.project_data(&root);
        if ![FILE, "history/steps"].iter().any(|name| is_recent(folder.join(name))) {
            remove_tree(&folder.join("history")).log_error();
            remove_tree(&home.project_cache(&root)).log_error();
        }
    }
}

fn all_in(data: &Path) -> impl Iterator<Item = Identity> {
    let folders = fs::read_dir(data).into_iter().flatten().flatten();
    folders.filter_map(|it| read_versioned(&it.path().join(FILE)).ok()?)
}

/// Version 0.1.0 knew projects by path alone. Their rules must survive a move before their next run.
fn note_projects_with_rules(home: &Home) {
    let rules = RuleStore::of(home).saved().unwrap_or_default();
    for root in rules.into_iter().filter_map(|rule| rule.project) {
        let file = home.project_data(&root).join(FILE);
        if let Some(marks) = Marks::of(&root).filter(|_| !file.exists()) {
            write_versioned(&file, &Identity::of(&root, marks)).log_error();
        }
    }
}

/// The folder goes last, so after a crash the next run finds the rest to do.
fn relocate(home: &Home, known: &Identity, to: &Path) -> Result<()> {
    let from = &known.root;
    RuleStore::of(home).move_project(from, to)?;
    memory::move_project(home, from, to)?;
    Grants::of(home, from).move_paths(from, to)?;
    remove_tree(&home.project_cache(from)).log_error();
    let (old, new) = (home.project_data(from), home.project_data(to));
    if new.exists() {
        fs::rename(&new, new.with_extension(format!("replaced-{:08x}", fastrand::u32(..))))?;
    }
    fs::rename(old, &new)?;
    write_versioned(&new.join(FILE), &Identity { root: to.to_owned(), ..known.clone() })
}

fn filed_under(home: &Home, root: &Path) -> Option<Identity> {
    let known: Identity = read_versioned(&home.project_data(root).join(FILE)).ok()??;
    Some(Identity { root: root.to_owned(), ..known })
}

impl Identity {
    fn of(root: &Path, marks: Marks) -> Self {
        let commit = repo::head(root).map(|head| head.commit);
        Self { root: root.to_owned(), marks, commit, origin: origin(root), earlier: Vec::new() }
    }

    /// The same repository, or the same folder before `git init` or after losing its `.git`.
    fn is_folder_of(&self, other: &Self) -> bool {
        match (self.marks.git, other.marks.git) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.marks.folder == other.marks.folder,
        }
    }

    fn has_moved_to(&self, other: &Self) -> bool {
        let is_still_there = || Marks::of(&self.root).is_some_and(|now| now == self.marks);
        // Without a time of birth, an equal inode may be a reused one.
        let is_renamed = self.is_folder_of(other)
            && (self.marks.folder.born.is_some() || self.is_cloned_in(&other.root));
        let is_carried = self.marks.made.is_some() && self.marks.made == other.marks.made;
        (is_renamed || is_carried && self.is_cloned_in(&other.root)) && !is_still_there()
    }

    /// As after `mv shop shop.old`, when a new clone has its place.
    fn lives_on_beside(&self) -> bool {
        let Some(git) = self.marks.git.filter(|git| git.born.is_some()) else { return false };
        let beside = self.root.parent().and_then(|folder| fs::read_dir(folder).ok());
        let mut marks =
            beside.into_iter().flatten().flatten().filter_map(|it| Marks::of(&it.path()));
        marks.any(|marks| marks.git == Some(git))
    }

    fn is_cloned_in(&self, root: &Path) -> bool {
        let has = |commit: &String| {
            repo::find_top(root).is_some_and(|top| match repo::open(top) {
                Ok(repository) => {
                    commit.parse::<git2::Oid>().is_ok_and(|id| repository.find_commit(id).is_ok())
                }
                Err(_) => repo::git(top, &["cat-file", "-e", commit]).is_some(),
            })
        };
        self.commit.as_ref().is_some_and(has)
            || self.origin.is_some() && self.origin == origin(root)
    }
}

impl Marks {
    fn of(root: &Path) -> Option<Self> {
        let mark = |path: &Path| {
            let found = fs::metadata(path).ok().filter(fs::Metadata::is_dir)?;
            Some(Mark { inode: inode(&found), born: found.created().ok().and_then(nanoseconds) })
        };
        let made = fs::metadata(root.join(".git/description")).and_then(|it| it.modified());
        let made = made.ok().and_then(nanoseconds);
        Some(Self { folder: mark(root)?, git: mark(&root.join(".git")), made })
    }
}

fn nanoseconds(time: SystemTime) -> Option<u64> {
    time.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}

/// A shallow clone, as in CI, may lack every earlier commit.
fn origin(root: &Path) -> Option<String> {
    let url = repo::own_setting(repo::find_top(root)?, "remote.origin.url")?;
    Some(crate::platform::digest::short(crate::sandbox::without_logins(&url).as_bytes()))
}
