//! What is asked of the sandbox, and what it answers.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Denial;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Contained,
    ContainedWithNetwork,
    /// Unconfined. Only a person's approval may lead here.
    Host,
}

/// It starts in the project's root, whatever the one before it did.
#[derive(Clone, Debug)]
pub struct Command {
    pub line: String,
    pub placement: Placement,
    /// Counted from the command's own start, not from the sandbox's.
    pub timeout: Duration,
}

impl Command {
    pub fn new(line: impl Into<String>, placement: Placement, timeout: Duration) -> Self {
        Self { line: line.into(), placement, timeout }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
}

impl Status {
    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => match signal_name(code - 128) {
                Some(name) => write!(f, "exit code {code} (as after {name})"),
                None => write!(f, "exit code {code}"),
            },
            Self::Signalled(signal) => match signal_name(signal) {
                Some(name) => write!(f, "killed by signal {signal} ({name})"),
                None => write!(f, "killed by signal {signal}"),
            },
            Self::TimedOut => f.write_str("timed out"),
            Self::Cancelled => f.write_str("cancelled"),
        }
    }
}

/// The signals whose numbers are the same on every Unix.
fn signal_name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        1 => "SIGHUP",
        2 => "SIGINT",
        4 => "SIGILL",
        6 => "SIGABRT",
        8 => "SIGFPE",
        9 => "SIGKILL, often for lack of memory",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        15 => "SIGTERM",
        _ => return None,
    })
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub status: Status,
    /// Both streams in the order written, without colours and redraws: the head and the tail.
    pub output: String,
    /// Bytes left out between the head and the tail.
    pub omitted: u64,
    pub duration: Duration,
    /// What the sandbox most likely refused. Only a failed command has one.
    pub denial: Option<Denial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}
