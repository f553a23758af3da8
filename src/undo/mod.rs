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
mod meanwhile;
mod merge;
mod mirror;
mod patch;
mod pending;
mod prune;
mod recorder;
mod restore;
mod revert;
mod review;
mod scan;
mod standing;
mod store;
mod tree;

pub use byproducts::by_products_of;
pub use commit::Committed;
pub(crate) use content::Content;
pub use journal::StepKind;
pub use log::Entry;
pub use meanwhile::Meanwhile;
pub use mirror::{Mirrored, Times, mirror, remove_trees};
pub use patch::{Mark, Patch};
pub use pending::{PendingStep, Scope};
pub(crate) use recorder::one_line;
pub use recorder::{Change, ChangeKind, Recorder, Step};
pub use revert::{Conflict, Reverted, Target, name_steps};
pub use review::CommandEdit;

/// A larger file, or ignored folder, is too large to save.
const MAX_FILE_BYTES: u64 = 256 << 20;
