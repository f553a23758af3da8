//! Commands that keep running while the model works.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::platform::locked::Locked;
use crate::sandbox::{Capture, Finished, Running, SandboxError};

/// The run's background commands. The first has the id 1.
#[derive(Default)]
pub struct Background(Mutex<Vec<Arc<Job>>>);

struct Job {
    id: usize,
    unread: Mutex<Capture>,
    result: Mutex<Option<Result<Finished, SandboxError>>>,
    stop: CancellationToken,
    ended: CancellationToken,
}

impl Background {
    pub fn is_busy(&self) -> bool {
        self.0.locked().iter().any(|job| !job.ended.is_cancelled())
    }

    pub fn find(&self, id: usize) -> Option<BackgroundJob> {
        self.0.locked().iter().find(|job| job.id == id).cloned().map(BackgroundJob)
    }

    pub fn follow(&self, running: Running, timeout: Option<Duration>) -> BackgroundJob {
        let job = {
            let mut jobs = self.0.locked();
            let (id, stop, ended) =
                (jobs.len() + 1, CancellationToken::new(), CancellationToken::new());
            jobs.push(Arc::new(Job {
                id,
                unread: Mutex::default(),
                result: Mutex::default(),
                stop,
                ended,
            }));
            jobs[id - 1].clone()
        };
        let followed = job.clone();
        tokio::spawn(async move {
            let keep = |_, bytes: &[u8]| followed.unread.locked().push(bytes);
            let result =
                running.finish(timeout.unwrap_or(Duration::MAX), &followed.stop, keep).await;
            *followed.result.locked() = Some(result);
            followed.ended.cancel();
        });
        BackgroundJob(job)
    }
}

#[derive(Clone)]
pub struct BackgroundJob(Arc<Job>);

impl BackgroundJob {
    pub fn id(&self) -> usize {
        self.0.id
    }

    pub fn was_stopped(&self) -> bool {
        self.0.stop.is_cancelled()
    }

    /// Waits until it ends, or for that long.
    pub async fn wait(&self, patience: Duration) {
        tokio::select! {
            () = self.0.ended.cancelled() => {}
            () = tokio::time::sleep(patience) => {}
        }
    }

    /// The output since this was last called.
    pub fn take_unread(&self) -> String {
        std::mem::take(&mut *self.0.unread.locked()).finish().0
    }

    /// The output that the model has not read. It is not redacted.
    pub fn unread(&self) -> String {
        self.0.unread.locked().clone().finish().0
    }

    /// `None` while it runs.
    pub fn result(&self) -> Option<Result<Finished, SandboxError>> {
        self.0.result.locked().clone()
    }

    pub async fn stop(&self) {
        if !self.0.ended.is_cancelled() {
            self.0.stop.cancel();
            self.0.ended.cancelled().await;
        }
    }
}
