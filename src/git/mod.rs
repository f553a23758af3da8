//! Reads git repositories, and writes commits and branches when asked to.

mod changes;
mod id;
pub mod ignore_rules;
pub mod index;
pub mod repo;
pub mod settings;
mod status;
pub mod write;

pub use changes::changes_since;
pub use id::Id;
pub use repo::{find_top, head, host_git, open as open_repository};
pub use status::WorkingTree;
pub use write::{Programs, check_for_commits, switch_branch};
