//! Sends updates to the front end, and keeps the status up to date from the events that pass.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tokio::sync::{Notify, mpsc, oneshot};

use super::{Attended, MultipleChoice, Picked, Shown, Status, Update};
use crate::agent::{ContextFile, Event, Events, Spent};
use crate::config::Project;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::session::{Answer, Attendance, Person, Question};
use crate::verify::Verdict;

const MOST_FILES: usize = 200;

#[derive(Clone)]
pub(super) struct Reporter {
    sender: mpsc::UnboundedSender<Update>,
    status: Arc<Mutex<Status>>,
    edits: Arc<Notify>,
    /// Held while the tree is read, so that an older answer cannot follow a newer one.
    judging: Arc<Mutex<()>>,
}

impl Reporter {
    pub fn new(sender: mpsc::UnboundedSender<Update>) -> Self {
        Self { sender, status: Arc::default(), edits: Arc::default(), judging: Arc::default() }
    }

    pub fn send(&self, update: Update) {
        // A front end that has gone has closed the chat too.
        self.sender.send(update).log_error();
    }

    pub fn show(&self, shown: Shown) {
        self.send(Update::Show(shown));
    }

    pub fn note(&self, text: impl Into<String>) {
        self.show(Shown::Note(text.into()));
    }

    pub async fn pick(&self, question: MultipleChoice) -> Picked {
        let (reply, picked) = oneshot::channel();
        self.send(Update::Pick(question, reply));
        picked.await.unwrap_or(Picked::Nothing)
    }

    pub fn fail(&self, problem: Problem) {
        match problem.exit() {
            Exit::Interrupted => self.note("Interrupted."),
            _ => self.show(Shown::Problem(problem)),
        }
    }

    pub fn status(&self) -> Status {
        self.status.locked().clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status.locked();
        change(&mut status);
        self.send(Update::Status(Box::new(status.clone())));
    }

    pub fn in_context(&self, path: &str, reasons: &[String]) {
        self.update(|Status { files, .. }| {
            let known = files.iter().position(|file| file.path == path);
            let mut file = known.map_or_else(
                || ContextFile { path: path.into(), reasons: Vec::new() },
                |at| files.remove(at),
            );
            file.reasons.retain(|reason| !reasons.contains(reason));
            file.reasons.splice(..0, reasons.iter().cloned());
            file.reasons.truncate(4);
            files.insert(0, file);
            files.truncate(MOST_FILES);
        });
    }

    /// Judges the last verdict against the tree as it is now, in the background.
    pub fn judge(&self, Project { root, home, .. }: &Project) {
        let (report, root, data) = (self.clone(), root.clone(), home.project_data(root));
        tokio::task::spawn_blocking(move || {
            let _turn = report.judging.lock();
            let verdict = Verdict::last(&root, &data).ok().flatten();
            report.update(|status| status.verdict = verdict);
        });
    }

    /// Waits until a tool has changed a file.
    pub async fn edited(&self) {
        self.edits.notified().await;
    }

    pub fn events(&self) -> Events {
        let report = self.clone();
        Arc::new(move |event| {
            report.observe(&event);
            report.send(Update::Event(event));
        })
    }

    fn observe(&self, event: &Event) {
        match event {
            Event::ContextUse(used) => self.update(|status| status.context = Some(*used)),
            Event::Reply { usage, cost, .. } => self.update(|status| {
                status.spent.add(Spent { requests: 1, usage: *usage, cost: *cost });
            }),
            Event::Context { files, instructions, .. } => {
                files.iter().rev().for_each(|file| self.in_context(&file.path, &file.reasons));
                let reasons = ["the project's instructions".to_owned()];
                instructions.iter().for_each(|path| self.in_context(path, &reasons));
            }
            Event::ToolCall { name, arguments, .. } if name == "read_file" => {
                let reasons = ["read by the model".to_owned()];
                arguments["path"].as_str().inspect(|path| self.in_context(path, &reasons));
            }
            Event::Within { event, .. } => self.observe(event),
            Event::ToolResult { diff: Some(_), .. } => self.edits.notify_one(),
            Event::Step(step) if step.state.is_final() => self.edits.notify_one(),
            _ => {}
        }
    }

    pub fn attendance(&self, attended: Attended) -> Attendance {
        match attended {
            Attended::ByAPerson => Attendance::Person(Box::new(self.clone())),
            Attended::Auto => Attendance::Auto,
            Attended::ByNobody => Attendance::Nobody,
        }
    }
}

impl Person for Reporter {
    fn ask(&self, question: Question) -> BoxFuture<'_, Answer> {
        let (reply, answer) = oneshot::channel();
        self.send(Update::Ask(question, reply));
        Box::pin(async { answer.await.unwrap_or(Answer::No(None)) })
    }
}
