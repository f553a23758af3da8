//! What lasts as long as the process works on a project. Every turn and working copy shares it.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Caller, HookSession};
use crate::config::Project;
use crate::hooks::Hooks;
use crate::mcp;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::plugins::{Plugins, ShellTool};
use crate::policy::Mode;

#[derive(Default)]
pub struct ProcessState {
    pub mode: ModeSwitch,
    /// Set between the hooks `session_start` and `session_end`.
    pub hook_session: Mutex<Option<HookSession>>,
    /// The tools of plugins and `mcp_tools.json`.
    pub shell_tools: OnceLock<Vec<ShellTool>>,
    /// The front end, for commands that take a while.
    pub live_output: OnceLock<Box<dyn Fn(LiveOutput) + Send + Sync>>,
    /// Of the latest run.
    pub searcher: Mutex<Option<super::Searcher>>,
    pub(super) extensions: OnceLock<Extensions>,
    pub(super) mcp: OnceLock<mcp::Servers>,
    /// What has been said once and is not said again.
    pub(super) notified: Mutex<HashSet<String>>,
}

/// A command that is still running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LiveOutput {
    pub command: String,
    pub seconds: u64,
    /// Its last few lines, redacted. They replace those of an earlier event.
    pub tail: String,
}

/// A project's hooks and plugins.
pub struct Extensions {
    /// The project itself, also for a working copy.
    pub project: Project,
    /// What hooks know the session by.
    pub id: String,
    pub hooks: Result<Hooks, Problem>,
    pub plugins: Plugins,
}

/// The mode that a person chose while working, which overrides the settings at once.
#[derive(Default)]
pub struct ModeSwitch(Mutex<Chosen>);

#[derive(Default)]
struct Chosen {
    /// Never plan mode, which lies over it for a while.
    mode: Option<Mode>,
    is_planning: bool,
}

impl ModeSwitch {
    pub fn set(&self, mode: Mode) {
        let mut chosen = self.0.locked();
        chosen.is_planning = mode == Mode::Plan;
        if !chosen.is_planning {
            chosen.mode = Some(mode);
        }
    }

    /// Goes back to what the settings say.
    pub fn reset(&self) {
        *self.0.locked() = Chosen::default();
    }

    /// Goes back to the mode before plan mode, and says whether that was on.
    pub fn leave_plan(&self) -> bool {
        std::mem::take(&mut self.0.locked().is_planning)
    }

    /// Plan mode binds the model, and not what the user does by hand.
    pub(super) fn get(&self, caller: Caller) -> Option<Mode> {
        let chosen = self.0.locked();
        if chosen.is_planning && caller == Caller::Model { Some(Mode::Plan) } else { chosen.mode }
    }
}
