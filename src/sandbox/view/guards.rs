//! Finds what must be covered inside the writable folders: secret files, git's folders, our
//! settings and work items. It runs before each command, so a folder that has not changed is not
//! listed again.
//!
//! Installed dependencies are skipped. A command could move a secret's folder among them, so
//! secrets are also remembered by inode, and one that has gone missing is looked for everywhere.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{entries, packages, repository, settings, small_text};
use crate::git::{Id, repo};
use crate::platform::atomic::write_private;
use crate::platform::log::LogError;
use crate::platform::{inode, metadata};
use crate::policy::Secrets;
use crate::workspace::rebuildable::MARKS;

const DEPENDENCY_FOLDERS: &[&str] = &["node_modules", "__pycache__", ".dart_tool"];
/// Each is a mount. Beyond these, what a command changes against a rule is taken back after it.
const MOST_LOCKED: usize = 200;
/// A change this soon after another may leave a folder's time as it was.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Guard {
    pub path: PathBuf,
    pub cover: Cover,
    /// Replacing a file on the host takes its cover off, so the new one is another guard.
    pub inode: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cover {
    ReadOnly,
    SecretFile,
    /// A folder that cannot be listed, and so may hold anything.
    Folder,
    /// Settings with a token in them. A copy without it stands in, where the backend can mount one.
    Filtered,
    /// Read-only, because a rule forbids editing it.
    Locked,
    /// Read-only, because it is too large to save for undo.
    Unsaved,
    /// Read-only, because its files are also those of a store that projects share.
    Linked,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct KnownSecret {
    first_seen_at: PathBuf,
    guard: Guard,
}

struct Listing {
    /// `None` while it is too recent to rely on.
    stamp: Option<(SystemTime, u64, fs::Permissions)>,
    folders: Vec<PathBuf>,
    guarded: Vec<(PathBuf, Cover)>,
}

pub struct Scanner {
    roots: Vec<PathBuf>,
    /// Our state folder, which the view hides whole.
    state: PathBuf,
    secrets: Secrets,
    listings: HashMap<PathBuf, Listing>,
    repositories: Vec<PathBuf>,
    /// Whether a file is a fixture as git has it, while it has this stamp.
    fixtures: HashMap<PathBuf, (u64, bool)>,
    memory: PathBuf,
    guards_links: bool,
}

impl Scanner {
    pub fn new(roots: &[PathBuf], state: &Path, secrets: &Secrets, memory: PathBuf) -> Self {
        let (roots, secrets) = (roots.to_vec(), secrets.clone());
        let state = state.canonicalize().unwrap_or_else(|_| state.to_owned());
        Self {
            roots,
            state,
            secrets,
            listings: HashMap::new(),
            repositories: Vec::new(),
            fixtures: HashMap::new(),
            memory,
            guards_links: false,
        }
    }

    /// For a sandbox in which a write to a hard link would reach its other names.
    pub fn guarding_links(self) -> Self {
        Self { guards_links: true, ..self }
    }

    /// In mounting order.
    pub fn scan(&mut self) -> BTreeSet<Guard> {
        let mut found = Vec::new();
        let mut pending = self.roots.clone();
        while let Some(folder) = pending.pop() {
            let Ok(now) = fs::symlink_metadata(&folder) else { continue };
            let stamp = now.modified().ok().map(|time| (time, inode(&now), now.permissions()));
            let known = self.listings.remove(&folder);
            let known = known.filter(|known| known.stamp.is_some() && known.stamp == stamp);
            let listing = known.unwrap_or_else(|| self.list(&folder, stamp));
            pending.extend_from_slice(&listing.folders);
            found.extend_from_slice(&listing.guarded);
            self.listings.insert(folder, listing);
        }
        let markers = found.iter().filter(|(path, _)| path.file_name().is_some_and(is_git));
        self.repositories = markers.map(|(path, _)| path.clone()).collect();
        let hooks = self.roots.iter().filter_map(|root| repository::hooks_in_tree(root));
        let work = self.roots.iter().filter_map(|root| work_items(root));
        found.extend(hooks.chain(work).map(|folder| (folder, Cover::ReadOnly)));
        let mut locked: Vec<PathBuf> =
            found.extract_if(.., |(_, cover)| *cover == Cover::Locked).map(|it| it.0).collect();
        let mut guards =
            found.into_iter().filter_map(|(path, cover)| self.guard(&path, cover)).collect();
        self.add_moved_secrets(&mut guards);
        let mut repositories = HashMap::new();
        let mut guards: BTreeSet<Guard> =
            guards.into_iter().filter_map(|guard| self.eased(guard, &mut repositories)).collect();
        locked.sort();
        locked.dedup_by(|inner, outer| inner.starts_with(outer));
        locked.truncate(MOST_LOCKED);
        self.add(&mut guards, &locked, Cover::Locked);
        guards
    }

    /// Every `.git` that the last scan saw.
    pub fn repositories(&self) -> Vec<PathBuf> {
        self.repositories.clone()
    }

    /// The files of secret names that were left uncovered for tests.
    pub fn fixtures(&self) -> Vec<PathBuf> {
        let open = self.fixtures.iter().filter(|(_, (_, is_fixture))| *is_fixture);
        open.map(|(path, _)| path.clone()).collect()
    }

    /// Adds guards where there is none yet. A second one on a secret would uncover it.
    pub fn add(&self, guards: &mut BTreeSet<Guard>, paths: &[PathBuf], cover: Cover) {
        for path in paths {
            let Ok(found) = fs::symlink_metadata(path) else { continue };
            if !found.is_symlink() && !guards.iter().any(|guard| path.starts_with(&guard.path)) {
                guards.insert(Guard { path: path.clone(), cover, inode: inode(&found) });
            }
        }
    }

    /// Opens what tests need and what hides nothing.
    fn eased(&mut self, guard: Guard, known: &mut HashMap<PathBuf, repo::Repo>) -> Option<Guard> {
        let path = &guard.path;
        if guard.cover != Cover::SecretFile {
            return Some(guard);
        }
        if path.ends_with(".npmrc") && !self.secrets.is_named_by_the_user(path) {
            let Some(text) = small_text(path) else { return Some(guard) };
            return settings::holds_a_key(&text)
                .then_some(Guard { cover: Cover::Filtered, ..guard });
        }
        if !self.secrets.is_named_like_a_fixture(path) {
            return Some(guard);
        }
        let stamp = fs::symlink_metadata(path).map_or(0, |found| metadata::stamp(&found));
        let remembered = self.fixtures.get(path).filter(|(then, _)| *then == stamp);
        let is_fixture = remembered.map_or_else(|| is_as_in_git(path, known), |(_, it)| *it);
        self.fixtures.insert(path.clone(), (stamp, is_fixture));
        (!is_fixture).then_some(guard)
    }

    fn list(&self, folder: &Path, stamp: Option<(SystemTime, u64, fs::Permissions)>) -> Listing {
        let stamp = stamp.filter(|(time, ..)| time.elapsed().is_ok_and(|age| age > CLOCK_GRAIN));
        let mut listing = Listing { stamp, folders: Vec::new(), guarded: Vec::new() };
        // With the dot, this also fails for a folder that can be listed but not entered.
        let Ok(entries) = fs::read_dir(folder.join(".")) else {
            listing.guarded.push((folder.to_owned(), Cover::Folder));
            return listing;
        };
        let mut holds_dependencies = false;
        for entry in entries.flatten() {
            let name = entry.file_name();
            let path = folder.join(&name);
            holds_dependencies |= MARKS.iter().any(|mark| name == *mark);
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if path == self.state {
                continue;
            }
            if self.secrets.is_locked(&path, is_folder) {
                listing.guarded.push((path.clone(), Cover::Locked));
            }
            if self.guards_links && is_folder && name == "node_modules" {
                listing.guarded.extend(packages::linked_modules(&path).zip(Some(Cover::Linked)));
            }
            if is_git(&name) || name == ".snapcontext" {
                listing.folders.extend(
                    (!is_git(&name) && !path.is_symlink() && path.is_dir()).then(|| path.clone()),
                );
                listing.guarded.push((path, Cover::ReadOnly));
            } else if !is_folder {
                if self.secrets.is_secret(&path) {
                    listing.guarded.push((path, Cover::SecretFile));
                }
            } else if !DEPENDENCY_FOLDERS.iter().any(|skipped| name == *skipped) {
                listing.folders.push(path);
            }
        }
        if holds_dependencies && !self.roots.iter().any(|root| root == folder) {
            listing.folders.clear();
            let linked = self.guards_links.then(|| packages::linked_site_packages(folder));
            listing.guarded.extend(linked.into_iter().flatten().map(|it| (it, Cover::Linked)));
        }
        listing
    }

    /// A link is guarded at its target, where that is inside.
    fn guard(&self, path: &Path, cover: Cover) -> Option<Guard> {
        let path = if path.is_symlink() { path.canonicalize().ok()? } else { path.to_owned() };
        let found = fs::symlink_metadata(&path).ok()?;
        let is_inside = self.roots.iter().any(|root| path.starts_with(root) && path != *root);
        let fits = cover != Cover::SecretFile || !found.is_dir();
        (is_inside && fits).then(|| Guard { path, cover, inode: inode(&found) })
    }

    fn add_moved_secrets(&self, guards: &mut BTreeSet<Guard>) {
        let stored = fs::read(&self.memory).unwrap_or_default();
        let before: Vec<KnownSecret> = serde_json::from_slice(&stored).unwrap_or_default();
        let mut known = Vec::new();
        for secret in before.iter().filter(|it| self.secrets.is_secret(&it.first_seen_at)) {
            let in_place = self.guard(&secret.guard.path, Cover::SecretFile);
            let in_place = in_place.filter(|guard| guard.inode == secret.guard.inode);
            let anywhere = || self.roots.iter().find_map(|root| search(root, &secret.guard));
            let is_behind_a_cover = || guards.iter().any(|guard| guard.cover == Cover::Folder);
            if let Some(guard) = in_place.or_else(anywhere) {
                guards.insert(guard.clone());
                known.push(KnownSecret { guard, ..secret.clone() });
            } else if is_behind_a_cover() {
                known.push(secret.clone());
            }
        }
        for guard in guards.iter().filter(|guard| guard.cover == Cover::SecretFile) {
            let is_new = !known.iter().any(|secret| secret.guard == *guard);
            if is_new && self.secrets.is_secret(&guard.path) {
                known.push(KnownSecret { first_seen_at: guard.path.clone(), guard: guard.clone() });
            }
        }
        if let Some(text) = serde_json::to_vec(&known).ok().filter(|_| known != before) {
            write_private(&self.memory, &text).log_error();
        }
    }
}

/// Where the file system ignores case, so does git.
fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// Such a file holds nothing that a command could not read in `.git`.
fn is_as_in_git(file: &Path, known: &mut HashMap<PathBuf, repo::Repo>) -> bool {
    let Some(top) = file.parent().and_then(repo::find_top) else { return false };
    let repository = known.entry(top.to_owned()).or_insert_with(|| repo::Repo::at(top));
    let Some(Some(staged)) = repository.entry(file) else { return false };
    let mut bytes = metadata::read_small(file);
    Id::of_blob(&bytes) == staged || {
        bytes.retain(|byte| *byte != b'\r');
        Id::of_blob(&bytes) == staged
    }
}

/// A command must not rewrite a mandate or a verdict. Some builds use `.work` for scratch files.
fn work_items(root: &Path) -> Option<PathBuf> {
    let folder = root.join(".work");
    let has_items = entries(&folder).any(|item| item.path().join("state.md").is_file());
    has_items.then_some(folder)
}

/// A covered file cannot be renamed, only the folders above it.
fn search(root: &Path, lost: &Guard) -> Option<Guard> {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in entries(&folder) {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            } else if lost.path.file_name() == Some(&entry.file_name())
                && entry.metadata().is_ok_and(|found| inode(&found) == lost.inode)
            {
                return Some(Guard { path: entry.path(), ..lost.clone() });
            }
        }
    }
    None
}
