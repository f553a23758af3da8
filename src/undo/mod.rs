//! Snapshots, step commits and revert.
//!
//! Invariant: recording and undoing never write to the user's repository. Only `commit` does, and
//! only when asked to.

mod byproducts;
mod commit;
mod content;
mod disk;
mod journal;
mod keeper;
mod log;
mod merge;
mod mirror;
mod patch;
mod pending;
mod prune;
mod recorder;
mod restore;
mod revert;
mod scan;
mod store;
mod tree;

pub use commit::Committed;
pub(crate) use content::Content;
pub use journal::StepKind;
pub use log::Entry;
pub use mirror::{mirror, remove_trees};
pub use patch::{Mark, Patch};
pub use pending::{PendingStep, Scope};
pub(crate) use recorder::one_line;
pub use recorder::{Change, ChangeKind, Recorder};
pub use revert::{Conflict, Reverted, Target, name_steps};

/// A larger file is recorded only when the editor changes it.
const MAX_FILE_BYTES: u64 = 16 << 20;
