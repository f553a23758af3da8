//! A chat: each line that a person sends is a turn of the one loop, a slash command or a shell
//! command. It prints nothing; a front end sends lines through a [`Handle`] and shows [`Update`]s.

mod attach;
mod commands;
mod conversation;
mod custom;
mod handed;
mod handle;
mod mcp;
mod models;
mod names;
mod report;
mod tools;
mod turn;
mod typed_lines;
mod update;

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use attach::dropped_image;
pub use commands::{is_command, needs_its_own_screen};
pub use handed::Attachment;
pub use handle::Handle;
pub use typed_lines::Prompts;
pub use update::{Choice, Shown, Status, Update};

use report::Reporter;

use crate::agent::{Agent, Event, Stored};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::provider::{Image, Model};
use crate::run::Changes;
use crate::session::{Attendance, Caller, Session};

pub type Updates = mpsc::UnboundedReceiver<Update>;

/// Who answers the gate's questions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attended {
    ByAPerson,
    Auto,
    ByNobody,
}

pub struct Chat {
    /// With the model and effort that were chosen during the chat.
    project: Project,
    /// That of the line being handled.
    session: Arc<Session>,
    attended: Attended,
    handle: Handle,
    report: Reporter,
    changes: Changes,
    model: Option<Arc<dyn Model>>,
    agent: Option<Agent>,
    /// A conversation to go on with, once there is a model.
    stored: Option<Stored>,
    /// The id to store the next conversation under.
    promised_id: Option<String>,
    /// Files that go with a message whenever the model does not know them as they are.
    pinned: BTreeSet<String>,
    /// What goes with the next message.
    notes: Vec<String>,
    images: Vec<Image>,
}

impl Chat {
    /// Starts nothing until [`Self::serve`].
    pub fn open(project: Project, attended: Attended) -> Result<(Self, Handle, Updates), Problem> {
        let (sender, updates) = mpsc::unbounded_channel();
        let report = Reporter::new(sender);
        let events = report.events();
        let notice = Arc::new(move |message| events(Event::Notice { message }));
        let attendance = report.attendance(attended);
        let session = Session::open(project.clone(), "chat", Caller::Model, attendance, notice)?;
        session.enter()?;
        let handle = Handle::new(session.clone(), report.clone());
        let chat = Self {
            project,
            session,
            attended,
            handle: handle.clone(),
            report,
            changes: Changes::default(),
            model: None,
            agent: None,
            stored: None,
            promised_id: None,
            pinned: BTreeSet::new(),
            notes: Vec::new(),
            images: Vec::new(),
        };
        Ok((chat, handle, updates))
    }

    /// Handles lines until the chat is closed. Returns the id of the stored conversation.
    pub async fn serve(mut self, stored: Option<Stored>) -> Option<String> {
        let closing = self.handle.closing();
        // Also after a panic, the front end learns that the chat is over.
        let _closes = closing.clone().drop_guard();
        self.report.send(Update::Commands(self.command_choices()));
        self.look_around();
        stored.into_iter().for_each(|stored| self.go_on_with(stored));
        // A line that is already waiting, or piped in, reports a missing model itself.
        let is_watched = self.attended == Attended::ByAPerson && self.handle.waiting().is_empty();
        if let Some(Err(problem)) = closing.run_until_cancelled(self.measure()).await
            && is_watched
        {
            self.report.show(Shown::Problem(problem));
        }
        while let Some((line, interrupt)) = self.handle.next().await {
            self.report.send(Update::Began(line.clone()));
            if let Err(problem) = self.attend_to(&line, &interrupt).await {
                self.report.fail(problem);
            }
            self.handle.settle();
            self.look_around();
        }
        self.session.close().await;
        self.conversation_id()
    }

    async fn attend_to(
        &mut self,
        line: &str,
        interrupt: &CancellationToken,
    ) -> Result<(), Problem> {
        self.session = self.derive(line, Caller::Model, self.report.attendance(self.attended))?;
        let (session, report) = (self.session.clone(), self.report.clone());
        let changes = self.changes.clone();
        // The work is cancelled rather than dropped, so that a step under way is still recorded.
        let relay = async {
            interrupt.cancelled().await;
            session.cancel.cancel();
        };
        let follow = async {
            loop {
                report.edited().await;
                report.judge(&session.project);
                report.send(Update::Diff(changes.diff(&session).await));
            }
        };
        let outcome = tokio::select! {
            outcome = self.dispatch(line) => outcome,
            _ = async { tokio::join!(relay, follow) } => Ok(()),
        };
        report.send(Update::Diff(changes.diff(&session).await));
        outcome
    }

    /// A budget of tokens or cost is for the whole chat, so each turn gets what is left of it.
    fn derive(
        &self,
        task: &str,
        caller: Caller,
        attendance: Attendance,
    ) -> Result<Arc<Session>, Problem> {
        let mut project = self.project.clone();
        self.report.status().spent.deduct_from(&mut project.settings.run);
        self.session.next_turn(project, task, caller, attendance)
    }

    /// Updates what the status line says of the sandbox and, in the background, of the verdict.
    fn look_around(&self) {
        let settings = &self.project.settings.sandbox;
        let sandbox = match self.session.sandbox.running() {
            _ if settings.disposable_environment || settings.sandbox == Some(false) => None,
            Some(kind) => Some(format!("{kind:?}")),
            None => Some(format!("{:?}", settings.sandbox_backend)),
        };
        self.report
            .update(|status| status.sandbox = sandbox.map_or("off".into(), |it| it.to_lowercase()));
        self.report.judge(&self.project);
    }
}
