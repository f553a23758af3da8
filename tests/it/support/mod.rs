//! A scratch project, and the real binary run in it with a private home and a clean environment.

pub mod model;
mod scratch;
#[cfg(unix)]
pub mod terminal;
mod tmux;

pub use scratch::{Ran, Scratch};
pub use tmux::Tmux;
pub mod cast;

/// A program that a script in `.ci/` has installed.
pub fn ci_tool(path: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var_os("CI_TOOLS").expect("CI_TOOLS is not set")).join(path)
}

pub fn in_checkout(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
