//! Walks the project in parallel. Only files and folders whose metadata changed since the last
//! scan are read.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::MAX_FILE_BYTES;
use super::journal::Journal;
use super::standing::{self, Exceptions, Standing};
use super::store::Store;
use super::tree::{self, File, Folder, Kept, Node};
use crate::git::Id;
use crate::git::ignore_rules::Rules;
use crate::git::repo::Head;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::metadata::OpenFolder;
use crate::platform::{metadata, os_name};
use crate::workspace::ignores;
use crate::workspace::rebuildable::MARKS;
use crate::workspace::rel_path::RelPath;
use crate::workspace::walk::{self, FutureTimes, Kind, Stamp, Stamper};

const MAX_ENTRIES: u64 = 500_000;
const MAX_DEPTH: usize = 128;
/// How much one scan may copy into the store: of code, and again of ignored files.
const MAX_COPIED_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Make sure that each file's bytes can be had after it changes.
    Undo,
    /// Hash all code, however large, and keep nothing.
    Verdict,
}

pub struct Scan {
    pub tree: Folder,
    /// Files and folders that are too large to save, or unreadable.
    pub unsaved: Vec<RelPath>,
    /// The folders that hold a `.git`.
    pub repositories: Vec<PathBuf>,
    rules: Rules,
    /// Whether the stat cache holds something else than `tree`.
    pub is_news: bool,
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
            exceptions: Exceptions::load(journal)?,
            copied: Default::default(),
            is_news: AtomicBool::new(false),
            unsaved: Mutex::default(),
            repositories: Mutex::default(),
        };
        let Node::Folder(tree) = scanner.folder(root, 0, Standing::Code, &rules, last)? else {
            bail!("cannot read {}", root.display());
        };
        let mut unsaved = scanner.unsaved.into_inner().unwrap_or_default();
        unsaved.sort();
        let repositories = scanner.repositories.into_inner().unwrap_or_default();
        Ok(Self { tree, unsaved, repositories, rules, is_news: scanner.is_news.into_inner() })
    }

    /// Scans the code with the stat cache, and brings that up to date.
    pub fn for_verdict(journal: &Journal) -> Result<Self> {
        let mut scan = Self::take(journal, journal.stat_cache().as_ref(), Purpose::Verdict)?;
        scan.save(journal);
        scan.tree.forget_ignored_files();
        Ok(scan)
    }

    /// The store must be flushed first, or the cache could name copies that a power cut took.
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
    exceptions: Exceptions,
    /// Of code, and of ignored files.
    copied: [AtomicU64; 2],
    is_news: AtomicBool,
    unsaved: Mutex<Vec<RelPath>>,
    repositories: Mutex<Vec<PathBuf>>,
}

/// The folder being read.
struct Place<'a> {
    path: &'a Path,
    opened: Option<OpenFolder>,
    depth: usize,
    standing: Standing,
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
        mut standing: Standing,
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
        let has = |name: &[u8]| listed.binary_search_by(|(other, _)| (**other).cmp(name)).is_ok();
        if depth > 0 && MARKS.iter().any(|mark| has(mark.as_bytes())) && !rules.tracks(path) {
            if !self.exceptions.holds_code(path, rules) {
                return Ok(Node::Ignored { is_folder: true });
            }
            standing = Standing::Rebuildable;
        }
        if standing == Standing::Code
            && self.entries.fetch_add(listed.len() as u64, Relaxed) > MAX_ENTRIES
        {
            bail!(TooManyFiles);
        }
        if has(b".git") {
            self.repositories.locked().push(path.to_owned());
        }
        let nested = depth > 0 && has(b".git");
        let mut rules = if nested { Rules::of_repository(path) } else { rules.clone() };
        if has(b".gitignore") && depth == 0 {
            rules = rules.with_root_gitignore(path);
        } else if has(b".gitignore") {
            rules = rules.with_gitignore(path);
        }
        if depth > 0 && has(ignores::FILE.as_bytes()) {
            rules = rules.with_exceptions(path);
        }
        if let Some(objects) = rules.lender().filter(|_| nested || depth == 0)
            && self.purpose == Purpose::Undo
        {
            self.journal.store.borrow_packs(objects);
        }
        let is_listed_whole = !has(b".git");
        listed.retain(|(name, _)| **name != *b".git");

        let stamp = metadata::fingerprint((rules.stamp, self.exceptions.stamp, standing as u8));
        let same_rules = last.is_some_and(|last| last.rules == stamp);
        let readable = same_rules || rules.repo.as_ref().is_none_or(|repo| repo.index().is_ok());
        let stamp = if readable { stamp } else { 0 };
        let place = Place { path, opened, depth, standing, rules, last, same_rules };
        let nodes = listed.par_iter().map(|(name, is_folder)| self.entry(name, *is_folder, &place));
        let nodes: Vec<_> = nodes.collect();
        let mut entries = Vec::with_capacity(nodes.len());
        for ((name, _), node) in listed.into_iter().zip(nodes) {
            entries.extend(node?.map(|node| (name, node)));
        }

        let holds = metadata::FOLDERS_TELL_OF_CHANGES && is_listed_whole;
        let listing = if holds { self.stamper.stamp(&metadata).0 } else { Stamp::UNKNOWN.0 };
        let folder =
            Folder { mode: metadata::mode(&metadata), standing, rules: stamp, listing, entries };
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
        let known = last.filter(|_| place.same_rules);
        let standing = match known {
            Some(Node::Ignored { is_folder: was_folder }) if *was_folder == is_folder => {
                return Ok(Some(Node::Ignored { is_folder }));
            }
            Some(Node::Folder(folder)) if is_folder => folder.standing,
            Some(Node::File(file)) if !is_folder && file.is_ignored => Standing::Ignored,
            Some(Node::File(_)) if !is_folder => Standing::Code,
            _ => self.exceptions.judge(&path, is_folder, place.standing, &place.rules),
        };
        let was_entered = is_folder && matches!(known, Some(Node::Folder(_)));
        let must_enter = || was_entered || self.exceptions.holds_code(&path, &place.rules);
        if standing == Standing::Rebuildable && !must_enter()
            || is_folder && path == self.journal.own_folder
        {
            return Ok(Some(Node::Ignored { is_folder }));
        }
        if is_folder {
            // What lies in a folder that was measured needs no measuring, unless it came later.
            let is_measured = last.is_some_and(|it| it.folder().is_some())
                || place.standing == Standing::Ignored
                    && place.last.is_none()
                    && !self.exceptions.holds_code(place.path, &place.rules);
            if standing == Standing::Ignored
                && !is_measured
                && !must_enter()
                && let Some(node) = self.if_too_large(&path, last)
            {
                return Ok(Some(node));
            }
            let last = last.and_then(Node::folder);
            return self.folder(&path, place.depth + 1, standing, &place.rules, last).map(Some);
        }
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_file() || found.is_symlink() => {
                let last = last.and_then(Node::file);
                let file = self.file(&path, &found, standing == Standing::Ignored, last, place)?;
                if matches!(file.kept, Kept::Nowhere | Kept::Unread) {
                    self.note_unsaved(&path);
                }
                Ok(Some(Node::File(file)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            _ => Ok(Some(Node::Opaque)),
        }
    }

    fn if_too_large(&self, folder: &Path, last: Option<&Node>) -> Option<Node> {
        let node = Node::TooLarge(metadata::stamp(&fs::metadata(folder).ok()?));
        let is_too_large = last == Some(&node) || standing::is_too_large(folder, MAX_FILE_BYTES);
        is_too_large.then_some(node).inspect(|_| self.note_unsaved(folder))
    }

    fn note_unsaved(&self, path: &Path) {
        let inside = path.strip_prefix(&self.journal.root).ok().and_then(RelPath::new);
        self.unsaved.locked().extend(inside);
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
        is_ignored: bool,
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
            Purpose::Verdict => is_ignored || last.kept != Kept::Unread,
        };
        if let Some(last) = last.filter(serves).filter(|_| place.same_rules) {
            return Ok(*last);
        }

        let in_index = as_last_indexed.unwrap_or_else(|| place.rules.repo.as_ref()?.entry(path));
        let known = last.filter(|last| last.kept != Kept::Unread);
        let skip = if self.purpose == Purpose::Undo { too_large } else { is_ignored };
        let hashed = known.map(|last| Ok(last.id)).or_else(|| (!skip).then(|| hash(path, found)));
        let id = hashed.as_ref().and_then(|hashed| hashed.as_ref().ok().copied());
        let lender = place.rules.lender().filter(|_| in_index == Some(id));
        let unread = Id::of("unread", &stamp.to_le_bytes());
        let (id, kept) = match (id, known.map(|last| last.kept), lender) {
            (None, ..) => (unread, Kept::Unread),
            (Some(id), Some(Kept::InGit), Some(_)) => (id, Kept::InGit),
            (Some(id), Some(kept @ (Kept::InStore | Kept::Nowhere)), _) => (id, kept),
            (Some(id), ..) if self.purpose == Purpose::Verdict => (id, Kept::NotYet),
            (Some(id), ..) if too_large => (id, Kept::Nowhere),
            (Some(id), _, Some(objects)) => {
                self.journal.store.borrow_loose(objects, id);
                (id, Kept::InGit)
            }
            (Some(id), _, None) => self.copy(path, found, id, is_ignored)?,
        };
        // A file that is being rewritten right now is neither too large nor unreadable.
        let is_in_flux = hashed.is_some_and(|hashed| {
            hashed.is_err_and(|error| error.kind() != io::ErrorKind::PermissionDenied)
        });
        let is_link = found.is_symlink();
        Ok(File {
            stamp: if is_in_flux { Stamp::UNKNOWN.0 } else { self.stamper.stamp(found).0 },
            mode: if is_link { 0 } else { metadata::mode(found) },
            is_link,
            is_tracked: in_index.is_some(),
            is_ignored,
            id,
            kept: if is_in_flux { Kept::NotYet } else { kept },
        })
    }

    fn copy(&self, path: &Path, found: &Metadata, id: Id, is_ignored: bool) -> Result<(Id, Kept)> {
        let spent = &self.copied[usize::from(is_ignored)];
        let spend = |spent: u64| Some(spent + found.len()).filter(|sum| *sum <= MAX_COPIED_BYTES);
        if spent.fetch_update(Relaxed, Relaxed, spend).is_err() {
            return Ok((id, Kept::Nowhere));
        }
        let copied = copy(&self.journal.store, path, found, id);
        let copied = copied.with_context(|| format!("cannot save a copy of {}", path.display()))?;
        Ok(copied.map_or((id, Kept::NotYet), |id| (id, Kept::InStore)))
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
        Node::Folder(_) | Node::TooLarge(_) => Some((name.clone(), true)),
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

/// `None` when the file changed under our hands.
fn copy(store: &Store, path: &Path, found: &Metadata, id: Id) -> io::Result<Option<Id>> {
    if found.is_symlink() {
        let target = fs::read_link(path).ok();
        return target.map(|target| store.put(target.as_os_str().as_encoded_bytes())).transpose();
    }
    let Ok(mut file) = metadata::open_regular(path) else { return Ok(None) };
    match store.put_hashed(&mut file, id, found.len()) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        other => other.map(Some),
    }
}
