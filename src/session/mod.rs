//! What the tools of one run share. Opening it starts nothing.

mod person;
pub mod seen;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::config::Project;
use crate::index::HeadStart;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::policy::{Permissions, Redactor, Scope, Secrets};
use crate::sandbox::{Sandbox, StandIn};
use crate::undo::Recorder;
use crate::workspace::Workspace;

pub use person::{Answer, Attendance, Detail, Person, Question};
pub use seen::Seen;

const LARGEST_OUTPUT: usize = 40_000;
const SMALLEST_OUTPUT: usize = 1_500;

/// Tells the user something in passing.
pub type Notice = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Model,
    /// `snapcontext tool` and other subcommands, where no earlier read is needed.
    Person,
}

pub struct Session {
    pub project: Project,
    pub caller: Caller,
    pub attendance: Attendance,
    pub notice: Notice,
    pub cancel: CancellationToken,
    pub workspace: Workspace,
    pub recorder: Recorder,
    pub seen: Arc<Seen>,
    pub sandbox: Arc<Sandbox>,
    pub(crate) background: Arc<crate::tools::command::Background>,
    pub(crate) web: Arc<crate::tools::web::Web>,
    pub(crate) was_given_link: AtomicBool,
    pub(crate) head_start: HeadStart,
    pub learning: Arc<crate::tools::memory::Learning>,
    pub secrets: Secrets,
    pub redactor: Redactor,
    pub mode: crate::tools::ModeSwitch,
    pub(crate) permissions: Mutex<Permissions>,
    pub(crate) servers: Arc<std::sync::OnceLock<crate::lsp::Servers>>,
    pub(crate) mcp: Arc<std::sync::OnceLock<crate::mcp::Servers>>,
    /// In a working copy, the session of the project itself, which owns the MCP servers.
    pub(crate) original: Option<Arc<Self>>,
    pub(crate) extensions: Arc<crate::tools::extensions::Extensions>,
    pub(crate) aftermath: crate::tools::hooks::Aftermath,
    /// The user's last answer in this turn was a bare no.
    pub(crate) declined: AtomicBool,
    output_limit: AtomicUsize,
    noticed: Arc<Mutex<HashSet<String>>>,
}

impl Session {
    pub fn open(
        project: Project,
        task: &str,
        caller: Caller,
        attendance: Attendance,
        notice: Notice,
    ) -> Result<Arc<Self>, Problem> {
        Self::new(project, task, caller, attendance, notice).map(Arc::new)
    }

    /// The session of a chat's next turn. It has its own record of steps, and an interrupt of this
    /// one does not carry over; the sandbox, its jobs, the mode and what the model has seen do.
    pub fn next_turn(
        &self,
        project: Project,
        task: &str,
        caller: Caller,
        attendance: Attendance,
    ) -> Result<Arc<Self>, Problem> {
        let mut next = Self::new(project, task, caller, attendance, self.notice.clone())?;
        (next.sandbox, next.mode) = (self.sandbox.clone(), self.mode.clone());
        (next.background, next.web) = (self.background.clone(), self.web.clone());
        next.extensions = self.extensions.clone();
        (next.mcp, next.noticed) = (self.mcp.clone(), self.noticed.clone());
        if caller == Caller::Model {
            next.seen = self.seen.clone();
        }
        // Language servers watch the token that they were started under.
        if self.cancel.is_cancelled() {
            self.servers.get().inspect(|servers| servers.stop());
        } else {
            (next.cancel, next.servers) = (self.cancel.clone(), self.servers.clone());
        }
        Ok(Arc::new(next))
    }

    /// A session in a working copy, with this one's rules and interrupt. It asks nobody: what a
    /// person approves is the copy's result.
    pub fn in_copy(
        self: &Arc<Self>,
        stand_in: StandIn,
        notice: Notice,
    ) -> Result<Arc<Self>, Problem> {
        let mut project = self.project.clone();
        project.root.clone_from(&stand_in.copy);
        let attendance = match self.attendance {
            Attendance::Nobody => Attendance::Nobody,
            Attendance::Auto | Attendance::Person(_) => Attendance::Auto,
        };
        let mut copy = Self::new(project, "", self.caller, attendance, notice.clone())?;
        copy.secrets = self.secrets.at(&stand_in.copy);
        copy.permissions = Mutex::new(crate::tools::permission::permissions(self).clone());
        copy.workspace.stand_in_for(&self.project.root, &stand_in.shared);
        copy.sandbox = Arc::new(self.sandbox.with(stand_in, notice)?);
        // The memory is the project's, so it is opened from here before it is shared.
        let _ = (self.memory(), self.skills(), self.extensions());
        copy.extensions = self.extensions.clone();
        copy.learning = self.learning.clone();
        copy.original = Some(self.original.as_ref().unwrap_or(self).clone());
        (copy.cancel, copy.mode) = (self.cancel.clone(), self.mode.clone());
        Ok(Arc::new(copy))
    }

    fn new(
        project: Project,
        task: &str,
        caller: Caller,
        attendance: Attendance,
        notice: Notice,
    ) -> Result<Self, Problem> {
        let secrets = Secrets::of(&project)?;
        let permissions = Permissions::of(&project)?;
        let redactor = Redactor::new(project.secret_values());
        let data = project.home.project_data(&project.root);
        let mut workspace = Workspace::open(&project.root, &project.settings.run.add_dirs)?;
        if project.is_a_clone() {
            workspace.stand_in_for(project.root_of_rules(), &[]);
        }
        Ok(Self {
            workspace,
            recorder: Recorder::new(&project.root, &data, &redactor.redact(task)),
            sandbox: Arc::new(Sandbox::new(
                &project.root,
                &project.settings.run.add_dirs,
                &project.home,
                &project.settings.sandbox,
                &secrets,
                notice.clone(),
            )),
            redactor,
            background: Arc::default(),
            web: Arc::default(),
            was_given_link: AtomicBool::new(crate::tools::web::has_link(task)),
            head_start: HeadStart::default(),
            cancel: CancellationToken::new(),
            declined: AtomicBool::new(false),
            output_limit: AtomicUsize::new(LARGEST_OUTPUT),
            servers: Arc::default(),
            mcp: Arc::default(),
            original: None,
            noticed: Arc::default(),
            extensions: Arc::default(),
            aftermath: Default::default(),
            learning: Default::default(),
            seen: Arc::default(),
            mode: crate::tools::ModeSwitch::default(),
            secrets,
            permissions: Mutex::new(permissions),
            project,
            caller,
            attendance,
            notice,
        })
    }

    /// For what is found anew at every step.
    pub fn notice_once(&self, message: String) {
        if self.noticed.locked().insert(message.clone()) {
            (self.notice)(message);
        }
    }

    /// What a direct command may read.
    pub(crate) fn scope(&self) -> Result<Scope, Problem> {
        let mut scope = Scope::of(&self.project)?;
        // No saved rule knows a working copy's folder.
        if self.original.is_some() {
            scope.secrets = self.secrets.clone();
        }
        Ok(scope)
    }

    /// The bytes of one result that reach the model. The gate cuts the middle out of more.
    pub fn output_limit(&self) -> usize {
        self.output_limit.load(Ordering::Relaxed)
    }

    /// Keeps one result to about a seventh of a window of that many tokens.
    pub fn fit_output_to(&self, window: u64) {
        let bytes = usize::try_from(window / 2).unwrap_or(usize::MAX);
        self.output_limit.store(bytes.clamp(SMALLEST_OUTPUT, LARGEST_OUTPUT), Ordering::Relaxed);
    }

    /// For tools that keep to a budget of their own, in a format that a cut would break.
    pub fn leave_output_whole(&self) {
        self.output_limit.store(usize::MAX, Ordering::Relaxed);
    }

    /// `None` when nobody can be asked, or the run is interrupted first.
    pub async fn ask(&self, question: Question) -> Option<Answer> {
        let Attendance::Person(person) = &self.attendance else { return None };
        self.cancel.run_until_cancelled(person.ask(question)).await
    }

    /// Ends every process and container that the run started.
    pub async fn close(self: &Arc<Self>) {
        self.end_session().await;
        if let Some(servers) = self.mcp.get() {
            servers.close().await;
        }
        self.web.close().await;
        self.sandbox.shutdown().await;
        if let Err(error) = self.recorder.prune_if_due((&self.project.settings.history).into()) {
            (self.notice)(format!("old snapshots could not be pruned: {error:#}"));
        }
        self.servers.get().inspect(|servers| servers.stop());
    }
}
