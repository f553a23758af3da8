//! The project's files: safe paths, text encodings, edits and atomic writes.

pub mod conventions;
mod dependencies;
pub mod diff;
pub mod edit;
mod file;
pub mod file_change;
pub mod front_matter;
pub mod hand_written;
pub mod ignores;
pub mod language;
mod main_tree;
pub mod markdown;
pub mod notebook;
mod paths;
pub mod rebuildable;
pub mod rel_path;
pub mod resolve;
pub mod test_files;
pub mod text;
pub mod walk;
pub mod windows;

pub use file::{ContentHash, FileError, MAX_FILE_BYTES};
pub use ignores::OwnIgnores;
pub use main_tree::in_main_tree;
pub use paths::{Located, Workspace, find_root, holds_the_home, with_canonical_start};

/// A project's instructions for agents, in the order that they are read.
pub const INSTRUCTION_FILES: &[&str] = &["AGENTS.md", "CLAUDE.md", "SNAPCONTEXT.md"];
