//! Walks the project in parallel. Only files and folders whose metadata changed since the last
//! scan are read.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::MAX_FILE_BYTES;
use super::journal::Journal;
use super::store::Store;
use super::tree::{self, File, Folder, Kept, Node};
use crate::git::Id;
use crate::git::ignore_rules::Rules;
use crate::git::repo::Head;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::metadata::OpenFolder;
use crate::platform::{metadata, os_name};
use crate::workspace::rel_path::RelPath;
use crate::workspace::walk::{self, FutureTimes, Kind, Stamp, Stamper};

const MAX_ENTRIES: u64 = 500_000;
const MAX_DEPTH: usize = 128;
/// How much one scan may copy into the store.
const MAX_COPIED_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Make sure that each file's bytes can be had after it changes.
    Undo,
    /// Hash every file, however large, and keep nothing.
    Verdict,
}

pub struct Scan {
    pub tree: Folder,
    /// Files that this scan was the first to find too large to keep.
    pub not_kept: Vec<RelPath>,
    rules: Rules,
    /// Whether the stat cache holds something else than `tree`.
    is_news: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("this folder holds more than {MAX_ENTRIES} files that are not ignored")]
pub struct TooManyFiles;

impl Scan {
    /// `last` is any earlier scan's tree.
    pub fn take(journal: &Journal, last: Option<&Folder>, purpose: Purpose) -> Result<Self> {
        let root = &journal.root;
        let rules = Rules::above(root);
        let scanner = Scanner {
            journal,
            purpose,
            stamper: Stamper::start(FutureTimes::Doubted),
            entries: AtomicU64::new(0),
            copied: AtomicU64::new(0),
            is_news: AtomicBool::new(false),
            not_kept: Mutex::default(),
        };
        let Node::Folder(tree) = scanner.folder(root, 0, &rules, last)? else {
            bail!("cannot read {}", root.display());
        };
        let not_kept = scanner.not_kept.into_inner().unwrap_or_default();
        Ok(Self { tree, not_kept, rules, is_news: scanner.is_news.into_inner() })
    }

    /// Scans with the stat cache, and brings that up to date.
    pub fn cached(journal: &Journal, purpose: Purpose) -> Result<Self> {
        let scan = Self::take(journal, journal.stat_cache().as_ref(), purpose)?;
        scan.save(journal);
        Ok(scan)
    }

    pub fn save(&self, journal: &Journal) {
        if self.is_news {
            // A stale cache only makes the next scan read more.
            journal.replace(&journal.stat_cache_file(), &tree::encode(&self.tree)).log_error();
        }
    }

    pub fn has_git(&self) -> bool {
        self.rules.repo.is_some()
    }

    /// The error says why git is unreadable.
    pub fn head(&self) -> Result<Option<Head>, String> {
        let Some(repo) = &self.rules.repo else { return Ok(None) };
        if self.tree.rules == 0 {
            repo.index()?;
        }
        repo.head()
    }
}

struct Scanner<'a> {
    journal: &'a Journal,
    purpose: Purpose,
    stamper: Stamper,
    entries: AtomicU64,
    copied: AtomicU64,
    is_news: AtomicBool,
    not_kept: Mutex<Vec<RelPath>>,
}

/// The folder being read.
struct Place<'a> {
    path: &'a Path,
    opened: Option<OpenFolder>,
    depth: usize,
    rules: Rules,
    last: Option<&'a Folder>,
    /// Whether what the last scan decided about ignoring, tracking and borrowing still holds.
    same_rules: bool,
}

impl Scanner<'_> {
    fn folder(
        &self,
        path: &Path,
        depth: usize,
        rules: &Rules,
        last: Option<&Folder>,
    ) -> Result<Node> {
        let opened = OpenFolder::open(path).ok();
        let metadata = opened.as_ref().map_or_else(|| fs::metadata(path), OpenFolder::metadata);
        let Some(metadata) = metadata.ok().filter(|_| depth < MAX_DEPTH) else {
            return Ok(Node::Opaque);
        };
        let listing = metadata::stamp(&metadata);
        // A verdict takes no file system's word for it.
        let known = last.filter(|last| last.listing == listing && self.purpose == Purpose::Undo);
        let Some(mut listed) = known.and_then(remembered).or_else(|| list(path)) else {
            return Ok(Node::Opaque);
        };
        if self.entries.fetch_add(listed.len() as u64, Relaxed) > MAX_ENTRIES {
            bail!(TooManyFiles);
        }
        let has = |name: &[u8]| listed.binary_search_by(|(other, _)| (**other).cmp(name)).is_ok();
        let nested = depth > 0 && has(b".git");
        let mut rules = if nested { Rules::of_repository(path) } else { rules.clone() };
        if has(b".gitignore") {
            rules = rules.with_gitignore(path);
        }
        if let Some(objects) = rules.lender().filter(|_| nested || depth == 0)
            && self.purpose == Purpose::Undo
        {
            self.journal.store.borrow_packs(objects);
        }
        let is_listed_whole = !has(b".git");
        listed.retain(|(name, _)| **name != *b".git");

        let same_rules = last.is_some_and(|last| last.rules == rules.stamp);
        let readable = same_rules || rules.repo.as_ref().is_none_or(|repo| repo.index().is_ok());
        let stamp = if readable { rules.stamp } else { 0 };
        let place = Place { path, opened, depth, rules, last, same_rules };
        let nodes = listed.par_iter().map(|(name, is_folder)| self.entry(name, *is_folder, &place));
        let nodes: Vec<_> = nodes.collect();
        let mut entries = Vec::with_capacity(nodes.len());
        for ((name, _), node) in listed.into_iter().zip(nodes) {
            entries.extend(node?.map(|node| (name, node)));
        }

        let holds = metadata::FOLDERS_TELL_OF_CHANGES && is_listed_whole;
        let listing = if holds { self.stamper.stamp(&metadata).0 } else { Stamp::UNKNOWN.0 };
        let folder = Folder { mode: metadata::mode(&metadata), rules: stamp, listing, entries };
        if !same_rules || last.is_none_or(|last| !same_listing(last, &folder)) {
            self.is_news.store(true, Relaxed);
        }
        Ok(Node::Folder(folder))
    }

    /// `None` for what vanished meanwhile.
    fn entry(&self, name: &[u8], is_folder: bool, place: &Place) -> Result<Option<Node>> {
        let last = place.last.and_then(|folder| folder.get(name));
        if let Some(file) = last.and_then(Node::file).filter(|it| self.stands(it, name, place)) {
            return Ok(Some(Node::File(*file)));
        }
        let path = place.path.join(os_name(name));
        let ignored = match last.filter(|_| place.same_rules) {
            Some(Node::Ignored { is_folder: was_folder }) if *was_folder == is_folder => true,
            Some(Node::Folder(_)) if is_folder => false,
            Some(Node::File(_)) if !is_folder => false,
            _ => place.rules.leaves_out(&path, is_folder),
        };
        if ignored || is_folder && path == self.journal.own_folder {
            return Ok(Some(Node::Ignored { is_folder }));
        }
        if is_folder {
            let last = last.and_then(Node::folder);
            return self.folder(&path, place.depth + 1, &place.rules, last).map(Some);
        }
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_file() || found.is_symlink() => {
                Ok(Some(Node::File(self.file(&path, &found, last.and_then(Node::file), place)?)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            _ => Ok(Some(Node::Opaque)),
        }
    }

    /// The quick way to the usual answer: the file is as the last scan found and kept it.
    fn stands(&self, last: &File, name: &[u8], place: &Place) -> bool {
        let is_same = |folder: &OpenFolder| {
            Stamp(last.stamp).vouches_for(self.stamper.stamp_in(folder, name))
        };
        place.same_rules
            && matches!(last.kept, Kept::InGit | Kept::InStore)
            && place.opened.as_ref().is_some_and(is_same)
    }

    fn file(
        &self,
        path: &Path,
        found: &Metadata,
        last: Option<&File>,
        place: &Place,
    ) -> Result<File> {
        let stamp = metadata::stamp(found);
        // Parsing a large index costs as much as the whole walk, and an edit does not change it.
        let as_last_indexed = last.filter(|_| place.same_rules).and_then(|last| match last.kept {
            Kept::InGit => Some(Some(Some(last.id))),
            Kept::InStore => Some(last.is_tracked.then_some(None)),
            Kept::NotYet | Kept::Nowhere | Kept::Unread => None,
        });
        let last = last.filter(|last| last.stamp == stamp);
        let too_large = found.len() > MAX_FILE_BYTES;
        let serves = |last: &&File| match self.purpose {
            Purpose::Undo => last.kept != Kept::NotYet && (too_large || last.kept != Kept::Unread),
            Purpose::Verdict => last.kept != Kept::Unread,
        };
        if let Some(last) = last.filter(serves).filter(|_| place.same_rules) {
            return Ok(*last);
        }

        let in_index = as_last_indexed.unwrap_or_else(|| place.rules.repo.as_ref()?.entry(path));
        let known = last.filter(|last| last.kept != Kept::Unread);
        let skip = too_large && self.purpose == Purpose::Undo;
        let id = known.map(|last| last.id).or_else(|| (!skip).then(|| hash(path, found).ok())?);
        let lender = place.rules.lender().filter(|_| in_index == Some(id));
        let (id, kept) = match (id, known.map(|last| last.kept), lender) {
            (None, ..) => (Id::of("unread", &stamp.to_le_bytes()), Kept::Unread),
            (Some(id), Some(Kept::InGit), Some(_)) => (id, Kept::InGit),
            (Some(id), Some(kept @ (Kept::InStore | Kept::Nowhere)), _) => (id, kept),
            (Some(id), ..) if self.purpose == Purpose::Verdict => (id, Kept::NotYet),
            (Some(id), ..) if too_large => (id, Kept::Nowhere),
            (Some(id), _, Some(objects)) => {
                self.journal.store.borrow_loose(objects, id);
                (id, Kept::InGit)
            }
            (Some(id), _, None) => {
                self.copy(path, found)?.map_or((id, Kept::Nowhere), |id| (id, Kept::InStore))
            }
        };
        let is_new = last.is_none_or(|last| last.kept != kept);
        if is_new && matches!(kept, Kept::Nowhere | Kept::Unread) {
            let inside = path.strip_prefix(&self.journal.root).ok().and_then(RelPath::new);
            self.not_kept.locked().extend(inside);
        }
        let is_link = found.is_symlink();
        Ok(File {
            stamp: self.stamper.stamp(found).0,
            mode: if is_link { 0 } else { metadata::mode(found) },
            is_link,
            is_tracked: in_index.is_some(),
            id,
            kept,
        })
    }

    /// `None` when the budget is spent, or the file changed under our hands.
    fn copy(&self, path: &Path, found: &Metadata) -> Result<Option<Id>> {
        if self.copied.fetch_add(found.len(), Relaxed) > MAX_COPIED_BYTES {
            return Ok(None);
        }
        let copied = copy(&self.journal.store, path, found);
        copied.with_context(|| format!("cannot save a copy of {}", path.display()))
    }
}

/// Sorted names, each with whether it is a folder.
type Listing = Vec<(Box<[u8]>, bool)>;

fn list(folder: &Path) -> Option<Listing> {
    let listed = walk::list(folder).ok()?;
    Some(listed.into_iter().map(|(name, kind)| (name, kind == Kind::Folder)).collect())
}

/// `None` where the last scan could not tell what a name stands for.
fn remembered(last: &Folder) -> Option<Listing> {
    let named = |(name, node): &(Box<[u8]>, Node)| match node {
        Node::File(_) => Some((name.clone(), false)),
        Node::Folder(_) => Some((name.clone(), true)),
        Node::Ignored { is_folder } => Some((name.clone(), *is_folder)),
        Node::Opaque => None,
    };
    last.entries.iter().map(named).collect()
}

/// Compares one level: each folder inside answers for itself.
fn same_listing(a: &Folder, b: &Folder) -> bool {
    let same = |(a, b): (&(_, Node), &(_, Node))| {
        a.0 == b.0 && (a.1.folder().is_some() && b.1.folder().is_some() || a.1 == b.1)
    };
    (a.mode, a.listing, a.entries.len()) == (b.mode, b.listing, b.entries.len())
        && a.entries.iter().zip(&b.entries).all(same)
}

fn hash(path: &Path, found: &Metadata) -> io::Result<Id> {
    if found.is_symlink() {
        return Ok(Id::of_blob(fs::read_link(path)?.as_os_str().as_encoded_bytes()));
    }
    Id::of_file(&mut metadata::open_regular(path)?, &mut io::sink())
}

fn copy(store: &Store, path: &Path, found: &Metadata) -> io::Result<Option<Id>> {
    if found.is_symlink() {
        let target = fs::read_link(path).ok();
        return target.map(|target| store.put(target.as_os_str().as_encoded_bytes())).transpose();
    }
    let Ok(mut file) = metadata::open_regular(path) else { return Ok(None) };
    match store.put_file(&mut file) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        other => other.map(Some),
    }
}
