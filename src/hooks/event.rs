//! The moments at which hooks run.

use std::fmt;

use crate::config::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    SessionStart,
    SessionEnd,
    Prompt,
    BeforeTool,
    /// However the call ended.
    AfterTool,
    ToolSucceeded,
    ToolFailed,
    BeforeStep,
    AfterStep,
    BeforeIteration,
    AfterIteration,
    Stop,
    SubagentStop,
}

/// Each with our name, and the name that a hook reads in `hook_event_name`.
const NAMES: [(Event, &str, &str); 13] = [
    (Event::SessionStart, "session_start", "SessionStart"),
    (Event::SessionEnd, "session_end", "SessionEnd"),
    (Event::Prompt, "user_prompt_submit", "UserPromptSubmit"),
    (Event::BeforeTool, "before_tool_use", "PreToolUse"),
    (Event::AfterTool, "after_tool_use", "AfterToolUse"),
    (Event::ToolSucceeded, "post_tool_use", "PostToolUse"),
    (Event::ToolFailed, "post_tool_use_failure", "PostToolUseFailure"),
    (Event::BeforeStep, "before_plan_step", "BeforePlanStep"),
    (Event::AfterStep, "after_plan_step", "AfterPlanStep"),
    (Event::BeforeIteration, "before_react_iteration", "BeforeReactIteration"),
    (Event::AfterIteration, "after_react_iteration", "AfterReactIteration"),
    (Event::Stop, "stop", "Stop"),
    (Event::SubagentStop, "subagent_stop", "SubagentStop"),
];

impl Event {
    /// Either of its names, in any case and with or without underscores.
    pub fn named(name: &str) -> Result<Self, String> {
        let bare = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        let found = NAMES.iter().find(|it| [bare(it.1), bare(it.2)].contains(&bare(name)));
        found.map(|it| it.0).ok_or_else(|| {
            let guess = Self::nearest(name).map(|meant| format!("; did you mean `{meant}`?"));
            format!("there is no event `{name}`{}", guess.unwrap_or_default())
        })
    }

    pub(super) fn nearest(name: &str) -> Option<&'static str> {
        nearest(name, Self::names())
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|it| it.1)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn foreign_name(self) -> &'static str {
        NAMES[self as usize].2
    }

    /// Whether it comes before something that a hook can prevent.
    pub fn can_be_blocked(self) -> bool {
        matches!(self, Self::Prompt | Self::BeforeTool | Self::BeforeStep)
    }

    pub fn concerns_a_tool(self) -> bool {
        matches!(self, Self::BeforeTool | Self::AfterTool | Self::ToolSucceeded | Self::ToolFailed)
    }

    /// Whether a hook that was declared for this event runs at `fired`.
    pub fn hears(self, fired: Self) -> bool {
        self == fired
            || self == Self::AfterTool && matches!(fired, Self::ToolSucceeded | Self::ToolFailed)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
