//! Tidies the memory. It deletes nothing: what it retires can be restored.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::anchor::Staleness;
use super::{Filter, Kind, Memory, Query, Scope, Skills, Status, Store, similarity};
use crate::platform::time::now;
use crate::workspace::text::single_spaced;

const STATE: &str = "curator";
const MERGE_FROM: f32 = 0.9;
/// How long a memory about code that has changed is given to be confirmed.
const GRACE_SECONDS: u64 = 30 * 24 * 3600;
const HEADING: &str = "## Learned rules";
const MOST_RULES: usize = 40;

#[derive(Debug, Default, Serialize)]
pub struct Tidied {
    /// Each duplicate, and the memory that it was merged into.
    pub merged: Vec<(i64, i64)>,
    pub retired: Vec<(i64, String)>,
    pub retired_skills: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CuratorState {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<u64>,
}

impl CuratorState {
    pub fn is_enabled(&self) -> bool {
        self.disabled != Some(true)
    }
}

impl Store {
    pub fn curator_state(&self) -> Result<CuratorState> {
        Ok(CuratorState::deserialize(self.state(STATE)?).unwrap_or_default())
    }

    pub fn change_curator_state(&self, change: impl Fn(&mut CuratorState)) -> Result<()> {
        self.change_state(STATE, |stored| {
            let mut state = CuratorState::deserialize(&*stored).unwrap_or_default();
            change(&mut state);
            // Field by field, so that what a newer version stored is kept.
            let fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(state)?)?;
            for (name, value) in fields {
                stored[name] = value;
            }
            Ok(())
        })
    }

    pub fn curate(&self, skills: &Skills) -> Result<Tidied> {
        let mut tidied = self.untidy(&Filter::default(), GRACE_SECONDS)?;
        self.tidy(&tidied)?;
        for skill in skills.usable().filter(|skill| skill.record.is_failing()) {
            self.change_skill_record(&skill.name, |record| record.retired = true)?;
            tidied.retired_skills.push(skill.name.clone());
        }
        self.change_curator_state(|state| state.last_run = Some(now()))?;
        Ok(tidied)
    }

    /// What tidying would do. A stale memory is left alone for `grace` seconds.
    pub fn untidy(&self, filter: &Filter, grace: u64) -> Result<Tidied> {
        let (mut tidied, mut kept) = (Tidied::default(), Vec::new());
        for memory in self.list(filter, usize::MAX)? {
            match reason_to_retire(&memory, grace) {
                _ if memory.status != Status::Active => {}
                Some(why) => tidied.retired.push((memory.id, why)),
                None => kept.push(memory),
            }
        }
        // Oldest first, so that each is merged into the latest wording.
        for older in kept.iter().rev() {
            let newer = self.newer_twin(older, &tidied.retired)?;
            tidied.merged.extend(newer.map(|newer| (older.id, newer)));
        }
        Ok(tidied)
    }

    pub fn tidy(&self, untidy: &Tidied) -> Result<()> {
        for (id, _) in &untidy.retired {
            self.update(*id, |memory| memory.status = Status::Retired)?;
        }
        for &(older, newer) in &untidy.merged {
            let anchors = self.get(older)?.note.anchors;
            self.update(newer, |memory| {
                let own = memory.note.anchors.clone();
                let is_new = |it: &&super::Anchor| {
                    own.iter().all(|own| (&own.path, &own.symbol) != (&it.path, &it.symbol))
                };
                memory.note.anchors.extend(anchors.iter().filter(is_new).cloned());
            })?;
            self.update(older, |memory| memory.status = Status::Superseded)?;
        }
        Ok(())
    }

    fn newer_twin(&self, older: &Memory, retiring: &[(i64, String)]) -> Result<Option<i64>> {
        let note = &older.note;
        let filter =
            Filter { scope: Some(note.scope), agent: note.agent.clone(), ..Filter::active() };
        let alike =
            self.recall(&Query { text: &note.text, filter, limit: 10, min_relevance: 0.5 })?;
        let is_twin = |it: &Memory| {
            it.id > older.id
                && retiring.iter().all(|(id, _)| *id != it.id)
                && similarity(&it.note.text, &note.text) >= MERGE_FROM
        };
        Ok(alike.into_iter().map(|found| found.memory).filter(is_twin).map(|it| it.id).max())
    }

    /// An instruction file with the project's standing rules added, if it lacks any. Every line
    /// that it had stays. Anchored memories are left out, since they surface where they apply.
    pub fn with_rules(&self, instructions: &str) -> Result<Option<String>> {
        let is_rule = |memory: &Memory| {
            matches!(memory.note.kind, Kind::Decision | Kind::Learning | Kind::Preference)
                && matches!(memory.note.scope, Scope::Project | Scope::Team)
                && memory.note.anchors.is_empty()
        };
        let present = single_spaced(instructions);
        let memories = self.list(&Filter::active(), usize::MAX)?.into_iter().filter(is_rule);
        let rules = memories.take(MOST_RULES).map(|memory| single_spaced(&memory.note.text));
        let mut added: Vec<String> =
            rules.filter(|rule| !present.contains(rule)).map(|it| format!("- {it}")).collect();
        if added.is_empty() {
            return Ok(None);
        }
        added.reverse();
        let mut lines: Vec<&str> = instructions.lines().collect();
        let start =
            lines.iter().position(|line| [HEADING, "## Reglas aprendidas"].contains(&line.trim()));
        let end = match start {
            Some(start) => {
                let section =
                    lines[start + 1..].iter().take_while(|line| !line.starts_with('#')).count();
                (start..=start + section).rfind(|at| !lines[*at].trim().is_empty()).unwrap_or(start)
                    + 1
            }
            None => {
                lines.extend(["", HEADING, ""].into_iter().skip(usize::from(lines.is_empty())));
                lines.len()
            }
        };
        lines.splice(end..end, added.iter().map(String::as_str));
        Ok(Some(lines.join("\n") + "\n"))
    }
}

fn reason_to_retire(memory: &Memory, grace: u64) -> Option<String> {
    if memory.note.expires.is_some_and(|expires| expires <= now()) {
        return Some("it has expired".into());
    }
    let is_overdue = now().saturating_sub(memory.updated) > grace;
    let is_baseless =
        |why: &Staleness| matches!(why, Staleness::Gone(_)) && memory.note.anchors.len() == 1;
    memory.stale.as_ref().filter(|why| is_overdue || is_baseless(why)).map(Staleness::to_string)
}
