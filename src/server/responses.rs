//! The bodies of the API's responses, as `openapi.yaml` describes them.
//!
//! The Spanish names are the Python tool's, which its clients still read.

use serde::Serialize;

use crate::agent::{StepReport, Summary};
use crate::memory::{Memory, Skill};
use crate::platform::stop::Exit;
use crate::queue::{Asked, Kind, Status, Task};
use crate::undo::{Entry, one_line};
use crate::verify::Verdict;

#[derive(Serialize)]
pub struct Health {
    #[serde(rename = "estado")]
    pub state: &'static str,
    #[serde(rename = "servicio")]
    pub service: &'static str,
    pub version: &'static str,
}

#[derive(Serialize)]
pub struct Failure {
    pub detail: String,
    pub hint: Option<String>,
}

#[derive(Serialize)]
pub struct About {
    pub name: String,
    pub root: String,
    pub provider: Option<&'static str>,
    pub model: Option<String>,
    pub test_command: Option<String>,
    pub confirms_edits: bool,
    pub may_ask: bool,
}

#[derive(Serialize)]
pub struct LastVerdict {
    pub verdict: Option<Verdict>,
}

#[derive(Serialize)]
pub struct LastPlan {
    pub plan: Option<PlanProgress>,
}

#[derive(Serialize)]
pub struct PlanProgress {
    pub task: String,
    pub steps: Vec<StepReport>,
}

#[derive(Serialize)]
pub struct Steps {
    pub steps: Vec<Entry>,
}

#[derive(Serialize)]
pub struct StepDiff {
    pub diff: String,
}

#[derive(Serialize)]
pub struct Files {
    pub truncated: bool,
    pub files: Vec<String>,
}

#[derive(Serialize)]
pub struct FileContent {
    pub path: String,
    pub hash: String,
    pub redacted: bool,
    pub content: String,
}

#[derive(Serialize)]
pub struct Saved {
    pub report: String,
    pub hash: Option<String>,
}

#[derive(Serialize)]
pub struct Found {
    pub report: String,
}

#[derive(Serialize)]
pub struct Inbox {
    pub items: Vec<Proposal>,
}

#[derive(Serialize)]
pub struct Proposal {
    #[serde(flatten)]
    pub memory: Memory,
    /// What a review must send back.
    pub hash: String,
}

#[derive(Serialize)]
pub struct Skills {
    pub total: usize,
    pub skills: Vec<Skill>,
}

#[derive(Serialize)]
pub struct Curator {
    #[serde(rename = "accion")]
    pub action: String,
    #[serde(rename = "activo")]
    pub is_running: bool,
}

#[derive(Serialize)]
pub struct ChatAnswer {
    #[serde(rename = "respuesta")]
    pub answer: String,
    #[serde(rename = "proveedor")]
    pub provider: Option<String>,
    pub task_id: String,
}

#[derive(Serialize)]
pub struct TaskDiff {
    pub diff: String,
    /// Those that are not reverted.
    pub steps: Vec<u64>,
}

#[derive(Serialize)]
pub struct Tasks {
    pub tasks: Vec<TaskBrief>,
}

#[derive(Serialize)]
pub struct TaskBrief {
    task_id: String,
    pub url: String,
    title: String,
    kind: Kind,
    status: Status,
    created: u64,
    awaits_answer: bool,
    conversation: Option<String>,
    #[serde(rename = "estado")]
    status_in_spanish: &'static str,
    #[serde(rename = "resultado")]
    ending: Option<Ending>,
    error: Option<String>,
}

#[derive(Serialize)]
struct Ending {
    #[serde(rename = "codigo_salida")]
    exit_code: u8,
}

impl From<&Task> for TaskBrief {
    fn from(task: &Task) -> Self {
        let Task { id, request, status, summary, .. } = task;
        let exit_code = summary.as_ref().map(|summary| summary.exit_code);
        let conversation = summary.as_ref().and_then(|summary| summary.conversation.as_ref());
        Self {
            task_id: id.clone(),
            url: format!("/api/v1/tasks/{id}"),
            title: one_line(&request.text),
            kind: request.kind,
            status: *status,
            created: task.created,
            awaits_answer: !task.questions.is_empty(),
            conversation: conversation.or(request.conversation.as_ref()).cloned(),
            status_in_spanish: match status {
                Status::Queued => "pendiente",
                Status::Running => "ejecutando",
                Status::Done => "completada",
                Status::Failed if exit_code == Some(Exit::NotDone as u8) => "fallida",
                Status::Failed | Status::Cancelled | Status::Interrupted => "error",
            },
            ending: exit_code.map(|exit_code| Ending { exit_code }),
            error: summary.as_ref().and_then(|summary| summary.error.clone()),
        }
    }
}

#[derive(Serialize)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub brief: TaskBrief,
    task: String,
    directory: String,
    questions: Vec<Asked>,
    result: Option<Summary>,
}

impl From<Task> for TaskDetail {
    fn from(task: Task) -> Self {
        Self {
            brief: TaskBrief::from(&task),
            task: task.request.text,
            directory: task.request.folder.to_string_lossy().into_owned(),
            questions: task.questions,
            result: task.summary,
        }
    }
}
