//! The host's end of the conversation with a supervisor. Hanging up ends the sandbox, so it
//! cannot outlive this process, however that dies.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::enclosure::{Launch, Plan};
use super::process::Event;
use super::protocol::{LARGEST_OUTPUT, Reply, Request};
use super::view::{Access, Cover};
use super::{Job, SandboxError, job};
use crate::platform::inode;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

type Answer = Result<Vec<String>, String>;

#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    next: AtomicU64,
    /// `None` once the supervisor is gone.
    waiting: Mutex<Option<Waiting>>,
    hang_up: CancellationToken,
    gone: CancellationToken,
}

#[derive(Default)]
struct Waiting {
    answers: HashMap<u64, oneshot::Sender<Answer>>,
    jobs: HashMap<u64, mpsc::Sender<Event>>,
}

impl Link {
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        mut writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        let (lines, mut unsent) = mpsc::unbounded_channel::<Vec<u8>>();
        let (hang_up, gone) = (CancellationToken::new(), CancellationToken::new());
        let hung_up = hang_up.clone();
        tokio::spawn(async move {
            while let Some(Some(line)) = hung_up.run_until_cancelled(unsent.recv()).await {
                if writer.write_all(&line).await.and(writer.flush().await).is_err() {
                    break;
                }
            }
            writer.shutdown().await.log_error();
        });
        let waiting = Mutex::new(Some(Waiting::default()));
        let link =
            Self(Arc::new(Shared { lines, next: AtomicU64::new(0), waiting, hang_up, gone }));
        let listener = link.clone();
        tokio::spawn(async move {
            listener.listen(BufReader::with_capacity(LARGEST_OUTPUT, reader)).await.log_error();
            *listener.waiting() = None;
            listener.0.hang_up.cancel();
            listener.0.gone.cancel();
        });
        link
    }

    async fn listen(&self, mut reader: BufReader<impl AsyncRead + Unpin>) -> io::Result<()> {
        let mut line = Vec::new();
        loop {
            line.clear();
            (&mut reader).take(LARGEST_OUTPUT as u64).read_until(b'\n', &mut line).await?;
            if line.is_empty() {
                return Ok(());
            }
            let (id, reply): (u64, Reply) = serde_json::from_slice(&line)?;
            let (job, event) = match reply {
                Reply::Done(answer) => {
                    let asker = self.waiting().as_mut().and_then(|it| it.answers.remove(&id));
                    asker.map(|asker| asker.send(answer));
                    continue;
                }
                Reply::Output(stream, length) => {
                    let mut bytes = vec![0; length.min(LARGEST_OUTPUT)];
                    reader.read_exact(&mut bytes).await?;
                    let job = self.waiting().as_ref().and_then(|it| it.jobs.get(&id).cloned());
                    (job, Event::Output(stream, bytes))
                }
                Reply::Ended(status) => (
                    self.waiting().as_mut().and_then(|it| it.jobs.remove(&id)),
                    Event::Ended(status),
                ),
            };
            if let Some(job) = job {
                job.send(event).await.log_error();
            }
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Waiting>> {
        self.0.waiting.locked()
    }

    /// The answer is an error of its own when the supervisor is gone.
    fn send(
        &self,
        request: &Request,
        job: Option<mpsc::Sender<Event>>,
    ) -> (u64, oneshot::Receiver<Answer>) {
        let id = self.0.next.fetch_add(1, Ordering::Relaxed);
        let (asker, answer) = oneshot::channel();
        match (serde_json::to_vec(&(id, request)), self.waiting().as_mut()) {
            (Ok(mut line), Some(waiting)) => {
                waiting.answers.insert(id, asker);
                waiting.jobs.extend(job.map(|job| (id, job)));
                line.push(b'\n');
                self.0.lines.send(line).log_error();
            }
            (Err(error), _) => drop(asker.send(Err(error.to_string()))),
            (Ok(_), None) => {}
        }
        (id, answer)
    }

    pub async fn ask(&self, request: &Request) -> Answer {
        self.send(request, None).1.await.unwrap_or_else(|_| Err("its supervisor exited".into()))
    }

    pub async fn launch(&self, launch: Launch) -> Result<Job, SandboxError> {
        let (sender, events) = job::channel();
        let (id, started) = self.send(&Request::Run(launch), Some(sender));
        let link = self.clone();
        let job = Job::new(events, move || drop(link.send(&Request::Stop(id), None)));
        let started = started.await.map_err(|_| SandboxError::Lost("its supervisor exited".into()));
        started?.map_err(SandboxError::Start)?;
        Ok(job)
    }

    pub fn hang_up(&self) {
        self.0.hang_up.cancel();
    }

    /// Returns once the supervisor has exited, or cannot be heard.
    pub async fn gone(&self) {
        self.0.gone.cancelled().await;
    }
}

/// The request that readies a supervisor for commands. It doubles as the probe that the sandbox
/// sees the host's own files, and not those of another machine or a link's target.
pub fn beginning(plan: &Plan) -> Request {
    let is_writable = |access: &Access| !matches!(access, Access::ReadOnly | Access::Hidden);
    let writable = plan.view.mounts.iter().filter(|(_, mount)| is_writable(&mount.access));
    let root = std::fs::metadata(plan.view.source_of(plan.root))
        .map(|found| (plan.root.to_owned(), inode(&found)));
    let bound = plan.guards.iter().filter(|guard| guard.cover == Cover::ReadOnly);
    Request::Begin {
        limits: plan.limits,
        writable: writable.map(|(target, _)| target.clone()).collect(),
        expected: bound.map(|guard| (guard.path.clone(), guard.inode)).chain(root).collect(),
    }
}
