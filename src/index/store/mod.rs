//! The index on disk: a manifest of the files, and immutable segments that hold their terms.
//!
//! A changed file goes into a new small segment and its old copy is simply no longer referred to.
//! Writers take a lock; readers of an unchanged tree take none. Anything damaged is indexed again.

mod bytes;
mod document;
mod head_start;
mod manifest;
mod segment;
mod skip;
mod walk;

use std::fs::{self, File, TryLockError};
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant, UNIX_EPOCH};

use foldhash::HashMap;
use rayon::prelude::*;

pub use document::{Occurrence, is_import};
pub use head_start::HeadStart;
pub use manifest::{Entry, Manifest, State, Stored};
pub use segment::{Segment, Summary};
pub use skip::{
    Skip, by_content as skip_by_content, is_dependency_folder, is_in_dependency, max_bytes,
};
pub use walk::PRIVATE_FOLDERS;

use super::words::{hash, mix};
use super::{Progress, source};
use crate::platform::atomic::{DRAFT_PREFIX, Draft, write_private};
use crate::platform::log::LogError;
use crate::platform::metadata::OpenFolder;
use crate::policy::Secrets;
use crate::workspace::walk::{FutureTimes, Stamp, Stamper};
use document::Document;
use manifest::SegmentFile;
use segment::Builder;
use walk::Walk;

/// Each version of the format, and of the way that terms are made, has its own folder.
pub const FOLDER: &str = "index-v2";
const FORMER_FOLDER: &str = "index-v1";
pub const MANIFEST: &str = "manifest";
/// A segment is written out at this size, which bounds memory however large the project is.
const SEGMENT_POSTINGS: usize = 8_000_000;
const BATCH_BYTES: u64 = 3 << 20;
const BATCH_FILES: usize = 512;
/// Once there are more small segments than this, they are indexed again as one.
const MAX_SMALL_SEGMENTS: usize = 16;
const SMALL_SEGMENT_FILES: usize = 16;
/// How long a writer may show no progress before another process goes on without the lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Store {
    pub manifest: Manifest,
    /// In the order of `manifest.segments`.
    pub segments: Vec<Segment>,
}

pub struct Job<'a> {
    pub root: &'a Path,
    pub folder: &'a Path,
    pub secrets: &'a Secrets,
    /// Index no file but these, in a folder that is used for nothing else.
    pub only: Option<&'a [String]>,
    pub watcher: &'a dyn Watcher,
}

/// Follows an update, and may end it early.
pub trait Watcher: Sync {
    /// The files are listed, and some must be read.
    fn listed(&self, _manifest: &Manifest) {}

    /// On a break, what has been read is stored and the update fails as interrupted.
    fn progress(&self, progress: Progress) -> ControlFlow<()>;
}

impl<F: Fn(Progress) + Sync> Watcher for F {
    fn progress(&self, progress: Progress) -> ControlFlow<()> {
        self(progress);
        ControlFlow::Continue(())
    }
}

impl Job<'_> {
    /// The stored index, brought up to date.
    pub fn run(&self, read_ahead: Option<Stored>) -> io::Result<Store> {
        let path = self.folder.join(MANIFEST);
        let (seen, walk) =
            rayon::join(|| read_ahead.unwrap_or_else(|| Stored::read(&path)), || Walk::new(self));
        let (mut store, changed) = self.survey(seen.manifest, walk?);
        if !changed {
            return Ok(store);
        }
        self.watcher.listed(&store.manifest);
        let lock = self.lock()?;
        if Stored::present_checksum(&path) != seen.checksum {
            store = self.survey(Stored::read(&path).manifest, Walk::new(self)?).0;
        }
        store.release_wasteful_segments();
        if store.manifest.entries().filter(|entry| entry.is_due()).count() > BATCH_FILES {
            // The shared pool stays free for whatever is asked in the meantime.
            let pool = rayon::ThreadPoolBuilder::new().build().map_err(io::Error::other)?;
            pool.install(|| self.index_changes(&mut store, &lock))?;
        } else {
            self.index_changes(&mut store, &lock)?;
        }
        self.commit(&mut store)?;
        Ok(store)
    }

    /// The project's files, with none of them read.
    pub fn list(&self) -> io::Result<Manifest> {
        Ok(self.survey(Manifest::default(), Walk::new(self)?).0.manifest)
    }

    fn survey(&self, mut manifest: Manifest, walk: Walk) -> (Store, bool) {
        let mut segments = Vec::new();
        let listed = manifest.segments.len();
        manifest.segments.retain(|file| {
            let path = self.folder.join(segment_name(file.id));
            let intact = Segment::open(&path).filter(|_| seal(&path) == Some(file.seal));
            intact.map(|segment| segments.push(segment)).is_some()
        });
        let damaged = segments.len() < listed;
        let mut store = Store { manifest, segments };
        if damaged {
            store.retain_segments(|_| true);
        }
        let changed = walk.refresh(&mut store.manifest);
        (store, changed || damaged)
    }

    fn lock(&self) -> io::Result<File> {
        let path = self.folder.join("lock");
        if !path.exists() {
            write_private(&self.folder.join("CACHEDIR.TAG"), CACHE_TAG)?;
            let former = self.folder.with_file_name(FORMER_FOLDER);
            if former.exists() {
                fs::remove_dir_all(former).log_error();
            }
        }
        let lock = File::options().append(true).create(true).open(&path)?;
        let mut last_sign = (Instant::now(), seal(&path));
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {}
            }
            if self.watcher.progress(Progress::Waiting).is_break() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            if seal(&path) != last_sign.1 {
                last_sign = (Instant::now(), seal(&path));
            } else if last_sign.0.elapsed() > LOCK_PATIENCE {
                return Err(io::Error::other("another process holds its lock"));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn index_changes(&self, store: &mut Store, lock: &File) -> io::Result<()> {
        let root = OpenFolder::open(self.root)?;
        let stamper = Stamper::start(FutureTimes::Trusted);
        let folders = store.manifest.folders.iter().enumerate();
        let due: Vec<(usize, usize)> = folders
            .flat_map(|(at, folder)| {
                let files = folder.files.iter().enumerate();
                files.filter(|(_, entry)| entry.is_due()).map(move |(file, _)| (at, file))
            })
            .collect();
        let (mut builder, mut id) = (Builder::default(), fastrand::u32(..));
        let mut done = 0;
        while done < due.len() {
            if self.watcher.progress(Progress::Reading { done, total: due.len() }).is_break() {
                if builder.documents() > 0 {
                    self.add_segment(store, builder, id)?;
                }
                self.commit(store)?;
                return Err(io::ErrorKind::Interrupted.into());
            }
            // Shows a waiting process that this one is alive.
            lock.set_modified(std::time::SystemTime::now()).log_error();
            let entry =
                |&(folder, file): &(usize, usize)| &store.manifest.folders[folder].files[file];
            let mut bytes = 0;
            let fits = |at: &&(usize, usize)| {
                let fits = bytes < BATCH_BYTES;
                bytes += modified(&self.root.join(&entry(at).path)).map_or(0, |(_, size)| size);
                fits
            };
            let batch =
                &due[done..][..due[done..].iter().take(BATCH_FILES).take_while(fits).count()];
            let read: Vec<_> = batch
                .par_iter()
                .with_max_len(1)
                .map(|at| self.read(entry(at), &root, &stamper))
                .collect();
            for (&(folder, file), (mut entry, document)) in batch.iter().zip(read) {
                if let Some(document) = document {
                    entry.state = State::Indexed { segment: id, document: builder.add(document) };
                }
                store.manifest.folders[folder].files[file] = entry;
            }
            done += batch.len();
            if builder.documents() > 0
                && (builder.postings() >= SEGMENT_POSTINGS || done == due.len())
            {
                self.add_segment(store, std::mem::take(&mut builder), id)?;
                id = fastrand::u32(..);
                if done < due.len() {
                    // A build that is interrupted goes on from here.
                    self.commit(store)?;
                }
            }
        }
        Ok(())
    }

    /// The entry as it is now, and its document if that has to be stored.
    fn read(&self, old: &Entry, root: &OpenFolder, stamper: &Stamper) -> (Entry, Option<Document>) {
        // Taken first, so that a write during the read shows next time.
        let stamp = stamper.stamp_in(root, old.path.as_bytes());
        let mut entry = Entry { stamp, ..Entry::new(old.path.clone(), old.state) };
        entry.modified = modified(&self.root.join(&old.path)).map_or(0, |(time, _)| time);
        let bytes = source::read_bytes(&self.root.join(&old.path), max_bytes(&old.path));
        let document = bytes.and_then(|bytes| {
            (entry.size, entry.content) = (bytes.len() as u32, hash(&bytes));
            if entry.content == old.content && old.state != State::New {
                return Ok(None);
            }
            Document::new(&old.path, &source::decode(&old.path, &bytes).ok_or(Skip::Binary)?)
                .map(Some)
        });
        if let Err(skip) = document {
            entry.state = State::Rejected(skip);
        }
        (entry, document.ok().flatten())
    }

    fn add_segment(&self, store: &mut Store, builder: Builder, id: u32) -> io::Result<()> {
        let path = self.folder.join(segment_name(id));
        builder.write(&File::create_new(&path)?)?;
        let (segment, seal) =
            Segment::open(&path).zip(seal(&path)).ok_or(io::ErrorKind::InvalidData)?;
        store.segments.push(segment);
        store.manifest.segments.push(SegmentFile { id, seal });
        Ok(())
    }

    /// Nothing is synced: after a power cut the checksum and the seals show what was lost.
    fn commit(&self, store: &mut Store) -> io::Result<()> {
        let live = store.live_documents();
        store.retain_segments(|id| live.contains_key(&id));
        Draft::holding(&store.manifest.encode(), self.folder)?
            .put_at(&self.folder.join(MANIFEST))?;
        let kept: Vec<String> =
            store.manifest.segments.iter().map(|it| segment_name(it.id)).collect();
        for entry in fs::read_dir(self.folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(DRAFT_PREFIX) || name.ends_with(".segment") && !kept.contains(&name)
            {
                // Windows refuses while another process maps it; a later commit tries again.
                fs::remove_file(entry.path()).log_error();
            }
        }
        Ok(())
    }
}

/// Tells backup tools, and the walk of a project around it, to leave the folder out.
const CACHE_TAG: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55\n";

impl Store {
    fn live_documents(&self) -> HashMap<u32, usize> {
        let mut live = HashMap::default();
        for entry in self.manifest.entries() {
            if let State::Indexed { segment, .. } = entry.state {
                *live.entry(segment).or_default() += 1;
            }
        }
        live
    }

    /// Gives up segments that are mostly outdated, and small ones when there are many.
    fn release_wasteful_segments(&mut self) {
        let live = self.live_documents();
        let ids = self.manifest.segments.iter().map(|file| file.id);
        let stored: HashMap<u32, usize> =
            ids.zip(self.segments.iter().map(Segment::document_count)).collect();
        let crowded = |limit: usize| {
            stored.values().filter(|&&count| count < limit).count() > MAX_SMALL_SEGMENTS
        };
        let tiers = [SMALL_SEGMENT_FILES, SMALL_SEGMENT_FILES * MAX_SMALL_SEGMENTS];
        let too_small = tiers.into_iter().find(|&limit| crowded(limit)).unwrap_or(0);
        self.retain_segments(|id| {
            stored[&id] >= too_small && live.get(&id).is_some_and(|live| live * 3 >= stored[&id])
        });
    }

    /// Drops the other segments, and marks the files that were in a missing one as unread.
    fn retain_segments(&mut self, keep: impl Fn(u32) -> bool) {
        let mut files = self.manifest.segments.iter();
        self.segments.retain(|_| files.next().is_some_and(|file| keep(file.id)));
        self.manifest.segments.retain(|file| keep(file.id));
        let kept: Vec<u32> = self.manifest.segments.iter().map(|file| file.id).collect();
        for entry in self.manifest.entries_mut() {
            if matches!(entry.state, State::Indexed { segment, .. } if !kept.contains(&segment)) {
                (entry.state, entry.stamp) = (State::New, Stamp::UNKNOWN);
            }
        }
    }
}

fn segment_name(id: u32) -> String {
    format!("{id:08x}.segment")
}

fn seal(path: &Path) -> Option<u64> {
    modified(path).map(|(time, size)| mix(size, time))
}

/// When a file was last written, in nanoseconds, and its size.
fn modified(path: &Path) -> Option<(u64, u64)> {
    let found = fs::symlink_metadata(path).ok()?;
    Some((found.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64, found.len()))
}
