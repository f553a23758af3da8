//! Finds the code that a task is about, with no model.
//!
//! An [`Index`] is a view of the project as it was when opened. Opening is cheap once the index
//! exists, so callers open it again rather than keep one across edits. `docs/context.md` describes
//! the ranking.

mod activity;
mod background;
mod chunk;
mod grammar;
pub mod graph;
mod history;
mod options;
mod pack;
mod partial_index;
mod rank;
mod role;
mod source;
mod store;
mod syntax;
pub(crate) mod words;

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use crate::workspace::language::Language;
pub use background::end_builds;
pub use chunk::sections_of;
pub use options::{Options, Progress};
pub use pack::{Pack, PackedFile};
pub use partial_index::WaitLimit;
pub use rank::{RankedFile, Ranking, Symbol, english_for};
pub use role::Role;
pub use store::{HeadStart, Skip};
pub use syntax::{Definition, Facts, Import, Kind, Reference, facts, syntax_errors};

use crate::config::Project;
use crate::platform::problem::Problem;
use crate::policy::Secrets;
use chunk::Chunk;
use rank::Census;
use store::{Job, Occurrence, State, Store, Watcher};
use words::{Space, Term};

pub struct Index {
    root: PathBuf,
    /// Where the index is stored.
    folder: PathBuf,
    secrets: Secrets,
    store: Store,
    files: Vec<File>,
    /// For each segment, its first chunk's number and the file of each of its documents.
    layout: Layout,
    options: Options,
    warning: Option<String>,
    /// Holds the segments when the cache folder cannot be used.
    scratch: Option<tempfile::TempDir>,
    /// A request waits for its answers.
    is_hurried: bool,
    /// In an index of only some files, what the rest of the project is like.
    census: Option<Census>,
}

type Layout = Vec<(ChunkId, Vec<Option<FileId>>)>;
/// A position in `Index::files`.
type FileId = u32;
/// Chunks are numbered across all segments.
type ChunkId = u32;

struct File {
    /// Its folder and its position there, in the manifest.
    entry: (u32, u32),
    segment: usize,
    chunks: Range<ChunkId>,
    /// In terms.
    length: u32,
    branches: u32,
    role: Role,
}

#[derive(Clone, Copy)]
struct Posting {
    file: FileId,
    chunk: ChunkId,
    chunk_length: u32,
    how: Occurrence,
}

impl Index {
    /// Blocks until the index reflects the disk.
    pub fn of(project: &Project, options: Options) -> Result<Self> {
        let cache = project.home.project_cache(&project.root);
        Self::open(&project.root, &cache, &Secrets::of(project)?, options)
    }

    /// Blocks until the index reflects the disk. `cache` is the project's cache folder.
    pub fn open(root: &Path, cache: &Path, secrets: &Secrets, options: Options) -> Result<Self> {
        let progress = options.progress.clone();
        let watcher = |now| progress.iter().for_each(|tell| tell(now));
        Self::open_watched(root, cache, secrets, options, &watcher)
    }

    fn open_watched(
        root: &Path,
        cache: &Path,
        secrets: &Secrets,
        options: Options,
        watcher: &dyn Watcher,
    ) -> Result<Self> {
        let unreadable = |error| unreadable(root, &error);
        std::fs::read_dir(root).map_err(unreadable)?;
        let run = |folder: &Path, read_ahead| {
            Job { root, folder, secrets, watcher, only: None }.run(read_ahead)
        };
        let folder = cache.join(store::FOLDER);
        let (store, warning, scratch) = match run(&folder, options.head_start.take()) {
            Ok(store) => (store, None, None),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {
                return Err(Problem::interrupted().into());
            }
            Err(error) => {
                let scratch = tempfile::tempdir().map_err(unreadable)?;
                let warning = format!(
                    "the index in {} cannot be updated ({error}), so a temporary one was built",
                    folder.display()
                );
                (run(scratch.path(), None).map_err(unreadable)?, Some(warning), Some(scratch))
            }
        };
        Ok(Self { warning, scratch, ..Self::over(store, root, folder, secrets, options) })
    }

    fn over(
        store: Store,
        root: &Path,
        folder: PathBuf,
        secrets: &Secrets,
        options: Options,
    ) -> Self {
        let (files, layout) = lay_out(&store);
        Self {
            root: root.to_owned(),
            folder,
            secrets: secrets.clone(),
            store,
            files,
            layout,
            options,
            warning: None,
            scratch: None,
            is_hurried: false,
            census: None,
        }
    }

    /// Leaves the memory to the end of the process.
    pub fn abandon(mut self) {
        self.scratch = None;
        std::mem::forget(self);
    }

    /// Freeing a large index takes a moment, for which the caller need not wait.
    pub fn close_in_background(mut self) {
        self.scratch = None;
        rayon::spawn(move || drop(self));
    }

    /// Makes the next opening read every file again.
    pub fn discard(self) -> std::io::Result<()> {
        match std::fs::remove_file(self.folder.join(store::MANIFEST)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Something that went wrong without spoiling the answers.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Every indexed file, relative to the root and with `/` between the parts.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        (0..self.files.len() as FileId).map(|file| self.path(file))
    }

    /// The files and folders left out for another reason than an ignore rule.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, Skip)> {
        let folders = self.store.manifest.folders.iter();
        let folders = folders.filter_map(|folder| Some((folder.path.as_str(), folder.skip?)));
        folders.chain(self.store.manifest.entries().filter_map(|entry| match entry.state {
            State::Excluded(skip) | State::Rejected(skip) => Some((entry.path.as_str(), skip)),
            State::New | State::Indexed { .. } => None,
        }))
    }

    /// The files that may define exactly this unqualified name outside a function's body. Rarely
    /// one too many: [`Self::facts`] has the last word.
    pub fn files_defining(&self, name: &str) -> Vec<&str> {
        self.files_with(Space::Defined.term(name)).into_iter().map(|file| self.path(file)).collect()
    }

    /// Every file that holds this identifier, and also those with another spelling of it.
    pub fn files_mentioning(&self, name: &str) -> Vec<&str> {
        let longest = words::words(name).max_by_key(|word| word.len());
        let files = longest.map(|word| self.files_with(words::whole(word))).unwrap_or_default();
        files.into_iter().map(|file| self.path(file)).collect()
    }

    /// The present text of an indexed file.
    pub fn text(&self, path: &str) -> Option<String> {
        self.text_of(self.find(path)?)
    }

    /// The pieces that an indexed file was cut into.
    pub fn sections(&self, path: &str) -> Option<Vec<Symbol>> {
        Some(self.chunks(self.find(path)?).map(|(_, chunk)| Symbol::from(&chunk)).collect())
    }

    /// Parses an indexed file. `None` for any other file, and where no grammar fits.
    pub fn facts(&self, path: &str) -> Option<Facts> {
        facts(Path::new(path), &self.text(path)?)
    }

    fn find(&self, path: &str) -> Option<FileId> {
        let namesakes = self.files_with(Space::Module.term(&words::stem_of(path).to_lowercase()));
        namesakes.into_iter().find(|&file| self.path(file) == path)
    }

    fn file(&self, file: FileId) -> &File {
        &self.files[file as usize]
    }

    fn entry(&self, file: FileId) -> &store::Entry {
        let (folder, position) = self.file(file).entry;
        &self.store.manifest.folders[folder as usize].files[position as usize]
    }

    fn path(&self, file: FileId) -> &str {
        &self.entry(file).path
    }

    fn bytes(&self, file: FileId) -> Option<Vec<u8>> {
        let path = self.path(file);
        source::read_bytes(&self.root.join(path), store::max_bytes(path)).ok()
    }

    fn text_of(&self, file: FileId) -> Option<String> {
        source::decode(self.path(file), &self.bytes(file)?)
    }

    /// The bytes of any file of the project that may be shown, even one that the index leaves out.
    fn bytes_at(&self, path: &str) -> Option<Vec<u8>> {
        if let Some(file) = self.find(path) {
            return self.bytes(file);
        }
        let real = self.root.join(path).canonicalize().ok()?;
        let inside = real.strip_prefix(&self.root).ok()?;
        let is_private =
            inside.iter().any(|name| store::PRIVATE_FOLDERS.iter().any(|it| name == *it));
        if is_private || self.secrets.is_secret(inside) || self.secrets.is_secret(Path::new(path)) {
            return None;
        }
        source::read_bytes(&real, store::max_bytes(path)).ok()
    }

    fn in_scope(&self, file: FileId) -> bool {
        self.options.covers(self.path(file))
    }

    fn chunk(&self, file: FileId, chunk: ChunkId) -> Option<Chunk> {
        let segment = self.file(file).segment;
        self.store.segments[segment].chunk(chunk - self.layout[segment].0)
    }

    /// In terms, without the chunks inside it.
    fn chunk_length(&self, file: FileId, chunk: ChunkId) -> u32 {
        let segment = self.file(file).segment;
        self.store.segments[segment].size(chunk - self.layout[segment].0).map_or(0, |size| size[1])
    }

    fn chunks(&self, file: FileId) -> impl Iterator<Item = (ChunkId, Chunk)> {
        self.file(file).chunks.clone().filter_map(move |id| Some((id, self.chunk(file, id)?)))
    }

    /// The postings of one file are adjacent.
    fn postings(&self, term: Term) -> impl Iterator<Item = Posting> {
        self.store.segments.iter().zip(&self.layout).flat_map(move |(segment, (base, files))| {
            segment.postings(term).filter_map(move |(chunk, how)| {
                let [document, chunk_length] = segment.size(chunk)?;
                let file = (*files.get(document as usize)?)?;
                Some(Posting { file, chunk: base + chunk, chunk_length, how })
            })
        })
    }

    fn files_with(&self, term: Term) -> Vec<FileId> {
        let mut files: Vec<FileId> = self.postings(term).map(|posting| posting.file).collect();
        files.dedup();
        files.sort_unstable();
        files
    }
}

fn unreadable(root: &Path, error: &std::io::Error) -> Problem {
    Problem::failed(format!("cannot index {}: {error}", root.display()))
        .hint("check that the folder is readable and that the disk has room")
}

fn lay_out(store: &Store) -> (Vec<File>, Layout) {
    let mut layout = Vec::new();
    let mut next_chunk = 0;
    for segment in &store.segments {
        layout.push((next_chunk, vec![None; segment.document_count()]));
        next_chunk += segment.chunk_count();
    }
    let mut files = Vec::new();
    for (folder, entries) in (0..).zip(&store.manifest.folders) {
        for (position, entry) in (0..).zip(&entries.files) {
            if let State::Indexed { segment, document } = entry.state
                && let Some(segment) =
                    store.manifest.segments.iter().position(|it| it.id == segment)
                && let Some(summary) = store.segments[segment].document(document)
            {
                let (base, documents) = &mut layout[segment];
                documents[document as usize] = Some(files.len() as FileId);
                let chunks = *base + summary.chunks.start..*base + summary.chunks.end;
                let store::Summary { length, branches, role, .. } = summary;
                files.push(File {
                    entry: (folder, position),
                    segment,
                    chunks,
                    length,
                    branches,
                    role,
                });
            }
        }
    }
    (files, layout)
}
