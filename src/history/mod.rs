//! Snapshots, step commits and revert.
//!
//! Invariant: recording and undoing never write to the user's repository. Only `commit` does, and
//! only when asked to.

mod byproducts;
mod content;
mod disk;
mod journal;
mod path;
mod pending;
mod platform;
mod recorder;
mod repo;
mod restore;
mod rules;
mod scan;
mod store;
mod tree;

pub(crate) use content::Content;
pub(crate) use journal::{now, read_versioned, refuse_newer, write_versioned};
use path::RelPath;
pub(crate) use path::name_some;
pub use pending::{PendingStep, Scope};
pub use recorder::{Change, ChangeKind, Recorder, Step};

/// A larger file is recorded only when the editor changes it.
const MAX_FILE_BYTES: u64 = 16 << 20;
