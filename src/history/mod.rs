//! Snapshots, step commits and revert.
//!
//! Invariant: recording and undoing never write to the user's repository. Only `commit` does, and
//! only when asked to.

mod byproducts;
mod commit;
mod content;
mod disk;
mod git_index;
mod journal;
mod keeper;
mod log;
mod merge;
mod mirror;
mod patch;
mod path;
mod pending;
mod platform;
mod prune;
mod recorder;
mod repo;
mod restore;
mod revert;
mod rules;
mod scan;
mod status;
mod store;
mod tree;
mod versioned;

pub use commit::{Committed, HOOK_REFUSED, Programs, RunHook, switch_branch};
pub(crate) use content::Content;
pub(crate) use git_index::read as git_index;
pub use journal::StepKind;
pub(crate) use journal::now;
pub use log::Entry;
pub use mirror::{mirror, remove_trees};
pub use patch::{Mark, Patch};
pub(crate) use path::{WORK_FOLDER, name_some};
pub use pending::{PendingStep, Scope};
pub use prune::Retention;
pub(crate) use recorder::one_line;
pub use recorder::{Change, ChangeKind, Recorder, Step};
pub(crate) use repo::{find_top, head, host_git, open as open_repository};
pub use revert::{Conflict, Reverted, Target, name_steps};
pub use status::WorkingTree;
pub(crate) use versioned::{read_versioned, refuse_newer, write_versioned};

/// A larger file is recorded only when the editor changes it.
const MAX_FILE_BYTES: u64 = 16 << 20;
