//! A scratch project, and the real binary run in it with a private home and a clean environment.

pub mod model;
mod scratch;
#[cfg(unix)]
pub mod terminal;
mod tmux;

pub use scratch::{Ran, Scratch};
pub use tmux::Tmux;
pub mod cast;
