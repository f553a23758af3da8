//! Reads git repositories, and writes commits and branches when asked to.

mod changes;
mod id;
pub mod ignore_rules;
pub mod index;
pub mod installed;
pub mod lfs;
pub mod objects;
pub mod repo;
pub mod settings;
mod status;
mod subject;
mod worktree;
pub mod write;

pub use changes::{Changes, changes_since};
pub use id::Id;
pub use repo::{find_top, head, host_git, open as open_repository};
pub use status::WorkingTree;
pub use subject::subject;
pub use worktree::Worktree;
pub use write::{Programs, check_for_commits, switch_branch};
