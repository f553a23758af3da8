//! Jobs: commands that keep running while the model works.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::platform::locked::Locked;
use crate::sandbox::{Capture, Finished, Running, SandboxError, Status};

/// More than the longest private key, so that the redactor sees where one starts.
const RECENT_BYTES: usize = 32 << 10;

/// A conversation's jobs. The first has the id 1.
#[derive(Default)]
pub struct Background {
    jobs: Mutex<Vec<BackgroundJob>>,
    /// Set while the agent waits for a command. Cancelling it ends the wait, and not the command.
    awaited: Mutex<Option<CancellationToken>>,
    endings: Arc<Notify>,
}

impl Background {
    pub fn all(&self) -> Vec<BackgroundJob> {
        self.jobs.locked().clone()
    }

    pub fn running(&self) -> usize {
        self.jobs.locked().iter().filter(|job| job.is_running()).count()
    }

    pub fn is_busy(&self) -> bool {
        self.running() > 0
    }

    pub fn find(&self, id: usize) -> Option<BackgroundJob> {
        self.jobs.locked().get(id.checked_sub(1)?).cloned()
    }

    /// Follows a command that is no job until it is [added](Self::add). `command` is redacted.
    pub fn follow(&self, command: &str, running: Running, timeout: Duration) -> BackgroundJob {
        let job = BackgroundJob(Arc::new(Job {
            id: OnceLock::new(),
            command: command.to_owned(),
            began: Instant::now(),
            unread: Mutex::default(),
            recent: Mutex::default(),
            result: OnceLock::new(),
            quiet_reads: AtomicU32::new(0),
            is_reported: AtomicBool::new(false),
            untimed: CancellationToken::new(),
            stop: CancellationToken::new(),
            ended: CancellationToken::new(),
        }));
        let followed = job.0.clone();
        let endings = self.endings.clone();
        tokio::spawn(async move {
            let result = followed.run(running, timeout).await;
            followed.result.get_or_init(|| result);
            followed.ended.cancel();
            endings.notify_one();
        });
        job
    }

    pub fn add(&self, job: &BackgroundJob) {
        let mut jobs = self.jobs.locked();
        jobs.push(job.clone());
        job.0.id.get_or_init(|| jobs.len());
    }

    /// The jobs whose end the model has not been told of. Each is returned once.
    pub fn take_ended(&self) -> Vec<BackgroundJob> {
        let is_news = |job: &BackgroundJob| {
            !job.is_running() && !job.0.is_reported.swap(true, Ordering::Relaxed)
        };
        self.all().into_iter().filter(is_news).collect()
    }

    /// Returns when [`Self::take_ended`] may have something new.
    pub async fn an_ending(&self) {
        self.endings.notified().await;
    }

    /// Returns when the user wants the agent to wait no longer for a command.
    pub async fn until_released(&self) {
        let released = CancellationToken::new();
        *self.awaited.locked() = Some(released.clone());
        let _over = released.clone().drop_guard();
        released.cancelled().await;
    }

    pub fn is_awaited(&self) -> bool {
        self.awaited.locked().as_ref().is_some_and(|it| !it.is_cancelled())
    }

    pub fn release(&self) {
        if let Some(released) = self.awaited.locked().take() {
            released.cancel();
        }
    }
}

struct Job {
    id: OnceLock<usize>,
    command: String,
    began: Instant,
    unread: Mutex<Capture>,
    recent: Mutex<Vec<u8>>,
    result: OnceLock<Result<Finished, SandboxError>>,
    quiet_reads: AtomicU32,
    is_reported: AtomicBool,
    untimed: CancellationToken,
    stop: CancellationToken,
    ended: CancellationToken,
}

impl Job {
    /// The timeout is kept here, where it can be lifted while the command runs.
    async fn run(&self, mut running: Running, timeout: Duration) -> Result<Finished, SandboxError> {
        let diagnose = running.take_diagnosis();
        let keep = |_, bytes: &[u8]| {
            self.unread.locked().push(bytes);
            let mut recent = self.recent.locked();
            recent.extend_from_slice(bytes);
            keep_recent(&mut recent);
        };
        let end = self.stop.child_token();
        let mut finishing = Box::pin(running.finish(Duration::MAX, &end, keep));
        let mut finished = match tokio::time::timeout(timeout, &mut finishing).await {
            Ok(finished) => finished?,
            Err(_) if self.untimed.is_cancelled() || end.is_cancelled() => finishing.await?,
            Err(_) => {
                end.cancel();
                Finished { status: Status::TimedOut, ..finishing.await? }
            }
        };
        finished.denial = diagnose(finished.status, &finished.output);
        Ok(finished)
    }
}

/// Drops the older lines of output that has grown long.
pub fn keep_recent(output: &mut Vec<u8>) {
    if output.len() > 2 * RECENT_BYTES {
        let excess = output.len() - RECENT_BYTES;
        let line_end = memchr::memchr2(b'\n', b'\r', &output[excess..]);
        output.drain(..excess + line_end.unwrap_or(0));
    }
}

#[derive(Clone)]
pub struct BackgroundJob(Arc<Job>);

impl BackgroundJob {
    /// 0 while it is in the foreground.
    pub fn id(&self) -> usize {
        self.0.id.get().copied().unwrap_or(0)
    }

    pub fn command(&self) -> &str {
        &self.0.command
    }

    pub fn is_running(&self) -> bool {
        !self.0.ended.is_cancelled()
    }

    pub fn was_stopped(&self) -> bool {
        self.0.stop.is_cancelled()
    }

    pub fn run_time(&self) -> Duration {
        match self.0.result.get() {
            Some(Ok(finished)) => finished.duration,
            _ => self.0.began.elapsed(),
        }
    }

    /// Such as "running" or "exit code 1".
    pub fn state(&self) -> String {
        match self.0.result.get() {
            None => "running".into(),
            Some(Ok(_)) if self.was_stopped() => "stopped".into(),
            Some(Ok(finished)) => finished.status.to_string(),
            Some(Err(error)) => error.to_string(),
        }
    }

    pub async fn ended(&self) {
        self.0.ended.cancelled().await;
    }

    /// The output since this was last called.
    pub fn take_unread(&self) -> String {
        let output = std::mem::take(&mut *self.0.unread.locked()).finish().0;
        if output.trim().is_empty() {
            self.0.quiet_reads.fetch_add(1, Ordering::Relaxed);
        } else {
            self.0.quiet_reads.store(0, Ordering::Relaxed);
        }
        output
    }

    /// How many readings in a row have found nothing.
    pub fn quiet_reads(&self) -> u32 {
        self.0.quiet_reads.load(Ordering::Relaxed)
    }

    /// The output that the model has not read. It is not redacted.
    pub fn unread(&self) -> String {
        self.0.unread.locked().clone().finish().0
    }

    /// The end of its raw output, read or not.
    pub fn recent(&self) -> Vec<u8> {
        self.0.recent.locked().clone()
    }

    /// `None` while it runs.
    pub fn result(&self) -> Option<Result<Finished, SandboxError>> {
        self.0.result.get().cloned()
    }

    /// Its end is no news to the model.
    pub fn mark_reported(&self) {
        self.0.is_reported.store(true, Ordering::Relaxed);
    }

    pub fn lift_timeout(&self) {
        self.0.untimed.cancel();
    }

    /// Stops the command when it is dropped, unless it is disarmed.
    pub fn stop_on_drop(&self) -> tokio_util::sync::DropGuard {
        self.0.stop.clone().drop_guard()
    }

    pub fn ask_to_stop(&self) {
        if self.is_running() {
            self.0.stop.cancel();
        }
    }

    pub async fn stop(&self) {
        self.ask_to_stop();
        self.ended().await;
    }
}
