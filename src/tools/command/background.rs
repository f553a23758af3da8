//! Commands that keep running while the model works, and the tool that reads and stops them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::report;
use crate::platform::locked::Locked;
use crate::policy::Effect;
use crate::provider::ToolSpec;
use crate::sandbox::{Capture, Finished, Running, SandboxError};
use crate::session::Session;
use crate::tools::{Action, Output, Tool, ToolError, typed};

/// Long enough for most commands to say something, or to fail at once.
const PATIENCE: Duration = Duration::from_secs(1);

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

    pub(crate) async fn adopt(&self, running: Running, timeout: Option<Duration>) -> Output {
        self.follow(running, timeout).0.read().await
    }

    pub(crate) fn follow(&self, running: Running, timeout: Option<Duration>) -> BackgroundJob {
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

/// One of them, for the product's own use.
#[derive(Clone)]
pub struct BackgroundJob(Arc<Job>);

impl BackgroundJob {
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

impl Job {
    /// The output since the last reading.
    async fn read(&self) -> Output {
        let _ = tokio::time::timeout(PATIENCE, self.ended.cancelled()).await;
        let result = self.result.locked();
        let (output, id) = (std::mem::take(&mut *self.unread.locked()).finish().0, self.id);
        let output =
            Some(output.trim_end()).filter(|it| !it.is_empty()).unwrap_or("(no new output)");
        match &*result {
            None => format!("{output}\n[running in the background with id {id}]").into(),
            Some(Ok(_)) if self.stop.is_cancelled() => format!("{output}\n[stopped]").into(),
            Some(Ok(finished)) => report(output, finished),
            Some(Err(error)) => Output::failed(format!("{output}\n[{error}]")),
        }
    }
}

pub struct CommandStatus;

#[derive(Deserialize)]
struct Arguments {
    id: usize,
    #[serde(default)]
    stop: bool,
}

impl Tool for CommandStatus {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["id"], "properties": {
            "id": {"type": "integer"},
            "stop": {"type": "boolean"},
        }});
        let description = "Read a background command's new output, or stop it.".into();
        ToolSpec { name: "command_status".into(), description, schema }
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["execute_command_status"]
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        if let Some(id) = arguments.remove("pid") {
            arguments.insert("id".into(), id);
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { id, stop } = typed(arguments)?;
        let job = session.background.0.locked().iter().find(|job| job.id == id).cloned();
        let job = job.ok_or_else(|| {
            ToolError::Failed(format!("this run has no background command with the id {id}"))
        })?;
        Ok(Action::new(Effect::Read { path: None }, async move {
            if stop {
                BackgroundJob(job.clone()).stop().await;
            }
            Ok(job.read().await)
        }))
    }
}
