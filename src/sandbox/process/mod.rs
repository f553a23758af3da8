//! Starts a process so that all that it spawns can be found and ended. The host and the
//! supervisor inside a sandbox both start commands this way.

#[cfg(target_os = "linux")]
pub mod table;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use unix::close_from;
#[cfg(unix)]
pub use unix::{Tree, launch};
#[cfg(windows)]
pub use windows::{Tree, launch};

use super::{Status, Stream};

#[derive(Debug)]
pub enum Event {
    Output(Stream, Vec<u8>),
    /// The last event. Processes that the command left behind may live on.
    Ended(Status),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Streams {
    /// One pipe for both, which alone keeps their order. All of it arrives as stdout.
    Merged,
    Apart,
}

/// The shell whose grammar the classifier parses, whatever the user's login shell is.
pub fn shell() -> PathBuf {
    let usual = ["/bin/bash", "/usr/bin/bash"].map(PathBuf::from);
    let found = usual.into_iter().find(|shell| shell.is_file());
    let of_git = || {
        let git = cfg!(windows).then(|| which::which_global("git").ok())??;
        crate::workspace::windows::bash_beside(&git)
    };
    found
        .or_else(of_git)
        .or_else(|| which::which_global("bash").ok())
        .unwrap_or_else(|| "sh".into())
}

pub fn shell_command(line: &str) -> std::process::Command {
    let mut command = std::process::Command::new(shell());
    // Without `--norc`, bash reads ~/.bashrc when it believes that ssh started it.
    if command.get_program() != "sh" {
        command.arg("--norc");
    }
    command.args(["-c", "--", line]);
    command
}
