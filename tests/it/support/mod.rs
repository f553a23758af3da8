//! A scratch project, and the real binary run in it with a private home and a clean environment.

pub mod cast;
pub mod model;
pub mod outline;
mod scratch;
#[cfg(unix)]
pub mod terminal;
mod tmux;

use std::path::{Path, PathBuf};

pub use scratch::{Ran, Scratch};
pub use tmux::Tmux;

/// A program that a script in `.ci/` has installed.
pub fn ci_tool(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("CI_TOOLS").expect("CI_TOOLS is not set")).join(path)
}

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    use std::time::{Duration, Instant};

    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came true");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn symlink(target: impl AsRef<Path>, at: impl AsRef<Path>) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, at);
    #[cfg(windows)]
    match at.as_ref().with_file_name(target.as_ref()).is_dir() {
        true => std::os::windows::fs::symlink_dir(target, at),
        false => std::os::windows::fs::symlink_file(target, at),
    }
}
