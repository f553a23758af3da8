//! The project's files: safe paths, text encodings, edits and atomic writes.

pub mod conventions;
mod dependencies;
pub mod diff;
pub mod edit;
mod file;
pub mod front_matter;
mod ignores;
mod paths;
pub mod project;
pub mod text;
pub mod windows;

pub use file::{ContentHash, FileError, MAX_FILE_BYTES};
pub use ignores::OwnIgnores;
pub use paths::{Located, Workspace, find_root, with_canonical_start};
