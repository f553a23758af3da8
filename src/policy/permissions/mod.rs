//! Decides whether a tool call goes ahead, needs a question, or is refused.
//!
//! Invariant: deny beats ask, and ask beats allow, whatever their order or source.

mod rule;
mod store;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use rule::{Rule, Stance};
pub use store::RuleStore;

use super::{Effect, Reach, Zone};
use crate::config::{Overlap, Project};
use crate::platform::problem::Problem;

/// How much goes ahead without a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    ReadOnly,
    /// Read-only, but sandboxed commands run. What they edit is taken back.
    Plan,
    ConfirmEdits,
    /// `--auto` and `--no-confirm`. They differ only in whether a question can be put.
    AcceptEdits,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Plan => "plan mode",
            Self::ConfirmEdits => "ask",
            Self::AcceptEdits => "accept edits",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    Ask {
        /// Why the question is needed, where the call itself does not show that.
        because: Option<String>,
        /// The rules that the answer "always" would save. Empty when none would be narrow.
        always: Vec<Rule>,
    },
    Refuse(String),
}

/// The rules in force in one project.
#[derive(Clone, Debug)]
pub struct Permissions {
    root: PathBuf,
    rules: Vec<Rule>,
    /// Of overlapping projects. They can forbid and ask, but allow nothing here.
    others: Vec<(Overlap, Self)>,
}

impl Permissions {
    pub fn of(project: &Project) -> Result<Self, Problem> {
        let own = RuleStore::of(&project.home).permissions(project.root_of_rules())?;
        let others = project.overlapping.iter();
        let others = others.map(|(overlap, other)| Ok((overlap.clone(), Self::of(other)?)));
        Ok(Self { others: others.collect::<Result<_, Problem>>()?, ..own })
    }

    pub fn new(root: &Path, mut rules: Vec<Rule>) -> Self {
        rules.retain(|rule| rule.applies_in(root));
        Self { root: root.to_owned(), rules, others: Vec::new() }
    }

    pub fn extend(&mut self, rules: Vec<Rule>) {
        self.rules.extend(rules);
    }

    /// Paths that may not be read. They are kept from every route, as secrets are.
    pub(super) fn unreadable_paths(&self) -> impl Iterator<Item = String> {
        let denied = self.taking(Stance::Deny).filter(|rule| rule.names_tool("read_file"));
        denied.filter_map(|rule| rule.pattern.clone())
    }

    /// Paths that may not be edited, by a command either.
    pub(super) fn locked_paths(&self) -> impl Iterator<Item = &str> {
        let is_on_edits = |rule: &&Rule| rule::EDIT_TOOLS.iter().any(|tool| rule.names_tool(tool));
        self.taking(Stance::Deny).filter(is_on_edits).filter_map(|rule| rule.pattern.as_deref())
    }

    pub(super) fn forbids_all_reading(&self) -> bool {
        self.taking(Stance::Deny).any(|rule| rule.names_tool("read_file") && rule.pattern.is_none())
    }

    pub fn decide(&self, tool: &str, effect: &Effect, mode: Mode) -> Ruling {
        let catching = |stance| self.catching(stance, tool, effect);
        if let Some(rule) = catching(Stance::Deny) {
            return Ruling::Refuse(format!("the user's rule {rule} forbids this"));
        }
        if let Effect::Web { site, .. } = effect
            && site.zone() == Zone::Forbidden
        {
            return Ruling::Refuse(format!(
                "{site} is a link-local, multicast or cloud metadata address, which no rule opens"
            ));
        }
        if mode == Mode::ReadOnly && !effect.is_read_only() {
            return Ruling::Refuse("this run is read-only".into());
        }
        let is_contained = matches!(effect, Effect::Command { reach: Reach::Contained, .. });
        if mode == Mode::Plan && !effect.is_read_only() && !is_contained {
            return Ruling::Refuse("nothing may change in plan mode".into());
        }
        let ask_each_time = |because| Ruling::Ask { because: Some(because), always: Vec::new() };
        if let Some(rule) = catching(Stance::Ask) {
            return ask_each_time(format!("the rule {rule} asks first"));
        }
        match effect {
            Effect::Read { .. }
            | Effect::Web { is_own: true, .. }
            | Effect::Command { reach: Reach::Direct | Reach::Contained, .. } => Ruling::Allow,
            Effect::Edit { protected: true, .. } => {
                ask_each_time("this file can make git or snapcontext run programs".into())
            }
            Effect::Edit { .. } if mode == Mode::AcceptEdits => Ruling::Allow,
            _ if rule::allow(
                &self.taking(Stance::Allow).collect::<Vec<_>>(),
                tool,
                effect,
                &self.root,
            ) =>
            {
                Ruling::Allow
            }
            _ => Ruling::Ask { because: None, always: rule::narrowest(tool, effect, &self.root) },
        }
    }

    /// The rule that concerns a call, as it is quoted to people.
    fn catching(&self, stance: Stance, tool: &str, effect: &Effect) -> Option<String> {
        let own = self.taking(stance).find(|rule| rule.catches(tool, effect, &self.root));
        own.map(|rule| format!("`{rule}`")).or_else(|| {
            self.others.iter().find_map(|(overlap, other)| {
                let rule = other.catching(stance, tool, &seen_from(overlap, effect)?)?;
                Some(format!("{rule} of {}", other.root.display()))
            })
        })
    }

    fn taking(&self, stance: Stance) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.action == stance)
    }
}

/// `None` when the effect misses the other project. A command could reach any part of it.
fn seen_from(overlap: &Overlap, effect: &Effect) -> Option<Effect> {
    let mut effect = effect.clone();
    match &mut effect {
        Effect::Read { path: None } if matches!(overlap, Overlap::Inner(_)) => return None,
        Effect::Read { path: Some(path) } | Effect::Edit { path, .. } => {
            *path = overlap.translate(path)?;
        }
        _ => {}
    }
    Some(effect)
}
