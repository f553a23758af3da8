//! A started command, wherever it runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::process::{self, Event, Streams, Tree};
use super::{SandboxError, Status, Stream};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

/// How long the end of a killed command is waited for, in case its sandbox hangs.
const TIME_TO_DIE: Duration = Duration::from_millis(1500);

/// Dropping it ends the command, unless that has ended by itself.
pub struct Job {
    events: mpsc::Receiver<Event>,
    stop: Option<Box<dyn FnOnce() + Send + Sync>>,
}

/// Short, so that a flood of output waits in the command's pipe and not in our memory.
pub(super) fn channel() -> (mpsc::Sender<Event>, mpsc::Receiver<Event>) {
    mpsc::channel(8)
}

impl Job {
    pub(super) fn new(
        events: mpsc::Receiver<Event>,
        stop: impl FnOnce() + Send + Sync + 'static,
    ) -> Self {
        Self { events, stop: Some(Box::new(stop)) }
    }

    /// Hands on the output until the command ends, or is ended with all that it started.
    pub async fn follow(
        mut self,
        timeout: Duration,
        cancel: &CancellationToken,
        mut output: impl FnMut(Stream, &[u8]),
    ) -> Result<Status, SandboxError> {
        let cause = tokio::select! {
            biased;
            () = cancel.cancelled() => Status::Cancelled,
            () = tokio::time::sleep(timeout) => Status::TimedOut,
            ended = self.drain(&mut output) => {
                self.stop = None;
                return ended.ok_or_else(|| SandboxError::Lost("its connection closed".into()));
            }
        };
        if let Some(stop) = self.stop.take() {
            stop();
        }
        tokio::time::timeout(TIME_TO_DIE, self.drain(&mut output)).await.log_error();
        Ok(cause)
    }

    async fn drain(&mut self, output: &mut impl FnMut(Stream, &[u8])) -> Option<Status> {
        loop {
            match self.events.recv().await? {
                Event::Output(stream, bytes) => output(stream, &bytes),
                Event::Ended(status) => return Some(status),
            }
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(stop) = self.stop.take() {
            stop();
        }
    }
}

/// The process trees that were started from this process.
#[derive(Default)]
pub(super) struct Children(Mutex<Vec<Tree>>);

impl Children {
    pub fn start(
        &self,
        command: std::process::Command,
        input: std::process::Stdio,
        streams: Streams,
    ) -> Result<Job, SandboxError> {
        let (sender, events) = channel();
        // The end is reported only once `stop` has dealt with the whole tree.
        let stopping = Arc::new(Mutex::new(()));
        let stopped = stopping.clone();
        let report = move |event| {
            if let Event::Ended(_) = event {
                drop(stopped.lock());
            }
            sender.blocking_send(event).log_error();
        };
        let tree = process::launch(command, input, streams, report)
            .map_err(|error| SandboxError::Start(error.to_string()))?;
        let mut trees = self.0.locked();
        trees.retain(Tree::is_alive);
        trees.push(tree.clone());
        Ok(Job::new(events, move || {
            std::thread::spawn(move || {
                let _stopping = stopping.lock();
                tree.end();
            });
        }))
    }

    pub async fn end_all(&self) {
        let trees = std::mem::take(&mut *self.0.locked());
        let living = trees.into_iter().filter(Tree::is_alive);
        let ending = living.map(|tree| tokio::task::spawn_blocking(move || tree.end()));
        futures_util::future::join_all(ending).await;
    }
}
