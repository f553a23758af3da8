//! A server that is a child process. It runs on the host, as the user's own programs do.

use std::io::{self, Cursor};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{env, fs};

use tokio::io::AsyncRead;
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

use super::definition::Program;
use crate::platform::Handle;
use crate::platform::locked::Locked;
use crate::platform::log::{LogError, StderrLog};
use crate::sandbox::process::{self, Event, Tree};
use crate::sandbox::{Status, Stream, Streams, prepare_for_host};

const KEPT_BYTES: usize = 4 << 10;
const SHOWN_LINES: usize = 12;
/// For a server whose input was closed to save its work and leave.
const TIME_TO_LEAVE: Duration = Duration::from_millis(300);

pub(super) type Pipes = (Box<dyn AsyncRead + Send + Unpin>, tokio::fs::File);

/// Dropping it ends the server and all that it started.
pub(super) struct Process {
    tree: Tree,
    ended: CancellationToken,
}

/// The end of a server's stderr, and how it exited.
#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<(Vec<u8>, Option<Status>)>>);

impl Process {
    pub fn start(server: &str, program: &Program, log: &Log) -> Result<(Self, Pipes), String> {
        let Program { command: name, args, env: variables, folder, makes_folder } = program;
        if *makes_folder {
            fs::create_dir_all(folder).log_error();
        }
        if !folder.is_dir() {
            return Err(format!("cannot start: there is no folder {}", folder.display()));
        }
        // This also finds `npx.cmd` on Windows.
        let path = variables.get("PATH").map(Into::into).or_else(|| env::var_os("PATH"));
        let found = which::which_in(name, path, folder).map_err(|_| {
            format!("cannot start: `{name}` was not found or is not executable; install it, or give its full path")
        })?;
        let mut command = Command::new(found);
        prepare_for_host(&mut command, &[]);
        command.args(args).envs(variables).current_dir(folder);
        Self::launch(server, command, log.clone()).map_err(|error| format!("cannot start: {error}"))
    }

    fn launch(server: &str, command: Command, log: Log) -> io::Result<(Self, Pipes)> {
        *log.lock() = Default::default();
        let (input, writer) = io::pipe()?;
        let (sender, mut chunks) = mpsc::channel(4);
        let ended = CancellationToken::new();
        let end = ended.clone();
        let label = format!("MCP server `{server}`");
        let mut stderr = StderrLog::new(&label);
        let report = move |event| match event {
            Event::Output(Stream::Stdout, bytes) => drop(sender.blocking_send(Cursor::new(bytes))),
            Event::Output(Stream::Stderr, bytes) => {
                stderr.push(&bytes);
                let kept = &mut log.lock().0;
                kept.extend(bytes);
                kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
            }
            Event::Ended(status) => {
                stderr.finish();
                tracing::info!("{label} ended: {status}");
                log.lock().1 = Some(status);
                end.cancel();
            }
        };
        let tree = process::launch(command, input.into(), Streams::Apart, report)?;
        let chunks = futures_util::stream::poll_fn(move |context| {
            chunks.poll_recv(context).map(|chunk| chunk.map(io::Result::Ok))
        });
        let writer = tokio::fs::File::from_std(fs::File::from(Handle::from(writer)));
        Ok((Self { tree, ended }, (Box::new(StreamReader::new(chunks)), writer)))
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn wait_briefly(&self) {
        let _ = tokio::time::timeout(TIME_TO_LEAVE, self.ended.cancelled()).await;
    }

    pub async fn end(&self) {
        self.wait_briefly().await;
        let tree = self.tree.clone();
        tokio::task::spawn_blocking(move || tree.end()).await.log_error();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.tree.end();
    }
}

impl Log {
    /// `fault`, with what the process had to say about it.
    pub fn explain(&self, fault: &str) -> String {
        let (stderr, status) = &*self.lock();
        let status = status.as_ref().map(|status| format!(" ({status})")).unwrap_or_default();
        let stderr = String::from_utf8_lossy(stderr);
        let lines: Vec<&str> = stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        match &lines[lines.len().saturating_sub(SHOWN_LINES)..] {
            [] => format!("{fault}{status}"),
            last => format!("{fault}{status}; its stderr ends:\n{}", last.join("\n")),
        }
    }

    fn lock(&self) -> MutexGuard<'_, (Vec<u8>, Option<Status>)> {
        self.0.locked()
    }
}
