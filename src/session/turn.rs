//! What lasts for one task, or one line of a chat.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tokio_util::sync::CancellationToken;

use super::hook_state::HookState;
use super::learning::Learning;
use super::suite_runs::SuiteRuns;
use super::web::has_link;
use super::{Attendance, Seen};
use crate::config::Project;
use crate::index::HeadStart;
use crate::lsp;
use crate::platform::problem::Problem;
use crate::policy::Permissions;
use crate::undo::Recorder;

const LARGEST_OUTPUT: usize = 40_000;
const SMALLEST_OUTPUT: usize = 1_500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Model,
    /// `snapcontext tool` and other subcommands, where no earlier read is needed.
    Person,
}

pub struct TurnState {
    pub caller: Caller,
    pub attendance: Attendance,
    pub cancel: CancellationToken,
    pub recorder: Recorder,
    /// Each `--add-dir` folder has a history of its own.
    pub added_folders: Vec<(std::path::PathBuf, Recorder)>,
    pub learning: Arc<Learning>,
    pub hooks: HookState,
    /// The user's last answer was a bare no.
    pub declined: AtomicBool,
    pub was_given_link: AtomicBool,
    pub suite_runs: Mutex<SuiteRuns>,
    pub(super) permissions: Mutex<Permissions>,
    pub(super) seen_by_hand: Arc<Seen>,
    pub(super) head_start: HeadStart,
    /// They watch `cancel`, so they are passed on from turn to turn only along with it.
    pub(super) language_servers: Arc<OnceLock<lsp::Servers>>,
    pub(super) output_limit: AtomicUsize,
}

impl TurnState {
    /// `task` is redacted.
    pub(super) fn new(
        project: &Project,
        task: &str,
        caller: Caller,
        attendance: Attendance,
    ) -> Result<Self, Problem> {
        let data = project.home.project_data(&project.root);
        let added = project.settings.run.add_dirs.iter().filter_map(|it| it.canonicalize().ok());
        let added = added.filter(|folder| !folder.starts_with(&project.root));
        let with_recorder = |folder: std::path::PathBuf| {
            let recorder = Recorder::new(&folder, &project.home.project_data(&folder), task);
            (folder, recorder)
        };
        Ok(Self {
            caller,
            attendance,
            cancel: CancellationToken::new(),
            permissions: Mutex::new(Permissions::of(project)?),
            recorder: Recorder::new(&project.root, &data, task),
            added_folders: added.map(with_recorder).collect(),
            learning: Arc::default(),
            hooks: HookState::default(),
            declined: AtomicBool::new(false),
            was_given_link: AtomicBool::new(has_link(task)),
            suite_runs: Mutex::default(),
            seen_by_hand: Arc::default(),
            head_start: HeadStart::default(),
            language_servers: Arc::default(),
            output_limit: AtomicUsize::new(LARGEST_OUTPUT),
        })
    }

    /// Takes over the language servers of an earlier turn, unless that was interrupted.
    pub(super) fn after(self, earlier: &Self) -> Self {
        if earlier.cancel.is_cancelled() {
            earlier.stop_language_servers();
            return self;
        }
        let language_servers = earlier.language_servers.clone();
        Self { cancel: earlier.cancel.clone(), language_servers, ..self }
    }

    pub(super) fn stop_language_servers(&self) {
        if let Some(servers) = self.language_servers.get() {
            servers.stop();
        }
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
}
