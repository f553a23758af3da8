//! A scratch project, and the real binary run in it with a private home and a clean environment.

pub mod cast;
pub mod model;
mod scratch;
#[cfg(unix)]
pub mod terminal;
mod tmux;

pub use scratch::{Ran, Scratch};
pub use tmux::Tmux;

/// A program that a script in `.ci/` has installed.
pub fn ci_tool(path: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var_os("CI_TOOLS").expect("CI_TOOLS is not set")).join(path)
}

pub fn in_checkout(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[cfg(target_os = "linux")]
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    use std::time::{Duration, Instant};

    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came true");
        std::thread::sleep(Duration::from_millis(20));
    }
}
