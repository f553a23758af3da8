//! What the host and the supervisor inside a sandbox say to each other: a JSON line each, and
//! after `Reply::Output` its bytes. Both ends are the same binary.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::enclosure::{Launch, Limits};
use super::view::{Guard, View};
use super::{Status, Stream};

/// The first argument that makes the binary a supervisor.
pub const HELPER: &str = "__sandbox";
pub const LARGEST_OUTPUT: usize = 1 << 16;

/// Each request has a number, and is answered by a `Reply::Done` with that number.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Builds the OS sandbox. It is the first request there.
    Build(View),
    /// Comes before any command. `expected` are paths with the inodes they have on the host.
    Begin {
        limits: Limits,
        writable: Vec<PathBuf>,
        expected: Vec<(PathBuf, u64)>,
    },
    Guard(Vec<Guard>),
    /// Done once the command has started. Its output and end carry the same number.
    Run(Launch),
    Stop(u64),
    /// Makes the host's port answer inside.
    Admit(u16),
    /// Joins a port inside to the next connection that waits for it on the host.
    Dial(u16),
    /// Answered with the ports that are open inside.
    Listening,
    /// Answered with the paths that commands have changed since this was last asked.
    Written,
    /// Answered with the processes of commands that are still there.
    Lingering,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// With the guarantees that could not be given.
    Done(Result<Vec<String>, String>),
    Output(Stream, usize),
    Ended(Status),
}

/// The socket in the shared folder that leads to the host's `port`.
pub fn socket_to_host(port: u16) -> String {
    format!("host-{port}")
}

/// The socket in the shared folder where the host's callers of `port` wait.
pub fn socket_to_callers(port: u16) -> String {
    format!("callers-{port}")
}
