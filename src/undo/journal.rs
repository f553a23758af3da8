//! A project's history on disk. Every file appears whole, by a rename.
//!
//! ```text
//! steps/N.json   one finished step
//! pending/       steps in progress, with the state before them
//! runs/          a lock per run, held while its process lives
//! objects/, borrowed/   see `store`
//! tree           the stat cache
//! edited.json    ignored files that count as code
//! ```

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::tree::{self, Folder};
use crate::git::Id;
use crate::platform::atomic::Draft;
use crate::platform::create_private_folder;
use crate::platform::versioned::{read_versioned, write_versioned};
use crate::workspace::rel_path::RelPath;
use crate::workspace::with_canonical_start;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum State {
    Absent,
    File { id: Id, mode: u32 },
    Link { id: Id },
    Folder { mode: u32 },
}

impl State {
    pub fn id(self) -> Option<Id> {
        match self {
            Self::File { id, .. } | Self::Link { id } => Some(id),
            Self::Absent | Self::Folder { .. } => None,
        }
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

impl From<&tree::File> for State {
    fn from(file: &tree::File) -> Self {
        let tree::File { id, mode, .. } = *file;
        if file.is_link { Self::Link { id } } else { Self::File { id, mode } }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transition {
    pub path: RelPath,
    pub before: State,
    pub after: State,
}

/// What is known of a step from its start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heading {
    pub run: String,
    /// Tells this step from the others of its run before it has a number.
    pub serial: u64,
    pub task: String,
    pub label: String,
    /// Seconds since 1970.
    pub time: u64,
    pub kind: StepKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Edit,
    Command,
    /// What changed between steps while a command ran on. That may be the user's own work.
    Background,
    Revert,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: u64,
    #[serde(flatten)]
    pub heading: Heading,
    pub transitions: Vec<Transition>,
    /// Of files that git ignores. They are undone too, but are in no patch and no commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<Transition>,
    /// Changes that were seen and cannot be undone.
    pub notices: Vec<String>,
    pub interrupted: bool,
    /// The steps that this one undid.
    pub reverts: Vec<u64>,
    pub commit: Option<String>,
}

impl Record {
    pub fn every_transition(&self) -> impl Iterator<Item = &Transition> + Clone {
        self.transitions.iter().chain(&self.ignored)
    }
}

#[derive(Clone, Debug)]
pub struct Journal {
    pub root: PathBuf,
    pub folder: PathBuf,
    /// Our state folder, which scans pass over should it lie inside the project.
    pub own_folder: PathBuf,
    pub store: Store,
}

impl Journal {
    pub fn new(root: &Path, data: &Path) -> Self {
        let root = fs::canonicalize(root).unwrap_or_else(|_| root.to_owned());
        let data = with_canonical_start(data.to_owned());
        let home = data.parent().filter(|it| it.ends_with("data")).and_then(Path::parent);
        let own_folder = home.filter(|home| !root.starts_with(home)).unwrap_or(&data).to_owned();
        let folder = data.join("history");
        Self { root, own_folder, store: Store::new(&folder), folder }
    }

    /// Keeps pruning away while the result lives.
    pub fn hold(&self) -> Result<File> {
        let lock = self.lock_file("in-use")?;
        lock.lock_shared().context("cannot lock the history")?;
        Ok(lock)
    }

    /// One at a time may number, recover or revert steps.
    pub fn turn(&self, name: &str) -> Result<File> {
        let lock = self.lock_file(name)?;
        lock.lock().context("cannot lock the history")?;
        Ok(lock)
    }

    pub fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.folder.join(name);
        create_private_folder(path.parent().unwrap_or(&self.folder))
            .and_then(|()| OpenOptions::new().create(true).truncate(false).write(true).open(&path))
            .with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    pub fn is_running(&self, run: &str) -> bool {
        File::open(self.folder.join("runs").join(run)).is_ok_and(|it| it.try_lock_shared().is_err())
    }

    pub fn step_file(&self, id: u64) -> PathBuf {
        self.folder.join("steps").join(format!("{id}.json"))
    }

    /// In rising order.
    pub fn ids(&self) -> Vec<u64> {
        let id = |path: PathBuf| path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok();
        let mut ids: Vec<u64> = files_in(&self.folder.join("steps")).filter_map(id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn last_id(&self) -> u64 {
        self.ids().last().copied().unwrap_or(0)
    }

    /// The steps after `since`, oldest first.
    pub fn records(&self, since: u64) -> Result<Vec<Record>> {
        let later = self.ids().into_iter().filter(|id| *id > since);
        later.filter_map(|id| read_versioned(&self.step_file(id)).transpose()).collect()
    }

    pub fn append(&self, record: &mut Record) -> Result<()> {
        let _turn = self.turn("numbering")?;
        record.id = self.last_id() + 1;
        self.rewrite(record)
    }

    pub fn rewrite(&self, record: &Record) -> Result<()> {
        write_versioned(&self.step_file(record.id), record)
    }

    /// 0 for what has no saved bytes.
    pub fn size_of(&self, state: State) -> u64 {
        state.id().and_then(|id| fs::metadata(self.store.path(id)).ok()).map_or(0, |it| it.len())
    }

    pub fn stat_cache_file(&self) -> PathBuf {
        self.folder.join("tree")
    }

    pub fn stat_cache(&self) -> Option<Folder> {
        tree::decode(&fs::read(self.stat_cache_file()).ok()?)
    }

    /// Atomic, but not flushed: for what need not outlive a power cut.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        create_private_folder(path.parent().unwrap_or(&self.folder))?;
        Draft::holding(bytes, &self.folder)?.put_at(path)
    }
}

pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
