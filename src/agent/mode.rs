//! Tells the model when the mode has changed, and gives it the tools that suit plan mode.

use std::borrow::Cow;

use super::Agent;
use crate::policy::Mode;
use crate::prompts::prompt;
use crate::provider::{Message, ToolSpec};

pub const PLAN_TOOL: &str = "propose_plan";
/// They change something other than a file, or have others do so.
const OTHER_CHANGES: [&str; 2] = ["db_execute", "work_state_update"];

const PLANNING: &str = prompt!(agent::plan_mode);
const PLANNING_ALONE: &str = prompt!(agent::plan_mode_without_approval);
const READING: &str = prompt!(agent::read_only_mode);
const EDITING: &str = prompt!(agent::editing_mode);

impl Agent<'_> {
    /// The conversation's tools, less those that the mode has no use for.
    pub(super) fn tools_in_this_mode(&self) -> Cow<'_, [ToolSpec]> {
        let is_planning = self.job.session().mode() == Mode::Plan;
        let is_useless = |ToolSpec { name, .. }: &ToolSpec| {
            if is_planning {
                self.job.gate.edits_files(name) || OTHER_CHANGES.contains(&name.as_str())
            } else {
                name == PLAN_TOOL
            }
        };
        let mut tools = self.tools();
        if tools.iter().any(is_useless) {
            tools.to_mut().retain(|tool| !is_useless(tool));
        }
        tools
    }

    /// What the model believes is read from its messages, so it is right after a resumption, a
    /// rewind or a compaction too.
    pub(super) fn tell_mode(&mut self) {
        if self.role.is_some() {
            return;
        }
        let now = match self.job.session().mode() {
            Mode::Plan if self.tools().iter().any(|tool| tool.name == PLAN_TOOL) => PLANNING,
            Mode::Plan => PLANNING_ALONE,
            Mode::ReadOnly => READING,
            Mode::ConfirmEdits | Mode::AcceptEdits => EDITING,
        };
        let told = self.messages().iter().rev().find_map(|message| {
            let Message::User(blocks) = message else { return None };
            let notes = [PLANNING, PLANNING_ALONE, READING, EDITING];
            notes.into_iter().find(|note| blocks.iter().any(|block| block == note))
        });
        let opening = self.conversation.records.setup().map_or("", |(_, lasting)| lasting);
        let began_read_only = opening.lines().any(|line| line == prompt!(context::read_only));
        if now != told.unwrap_or(if began_read_only { READING } else { EDITING }) {
            self.tell_model(vec![now.to_owned()]);
        }
    }
}
