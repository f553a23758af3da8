//! What the memory and the skills add to a first request.

use super::selection::Stage;
use crate::index::Ranking;
use crate::memory::Focus;
use crate::prompts::prompt;
use crate::session::Session;

const FILES_IN_FOCUS: usize = 4;
const SYMBOLS_IN_FOCUS: usize = 5;
/// A file that scores less than this share of the best one is only filling the pack.
const FOCUS_SHARE: f32 = 0.5;
const SKILL_TOKENS: u64 = 1_500;
const REMINDER_TOKENS: u64 = 300;

/// A third of `room`, and names of skills. A memory that cannot be read costs a notice, not the run.
pub fn recollect(
    session: &Session,
    task: &str,
    stage: Stage,
    ranking: Option<&Ranking>,
    room: u64,
) -> String {
    let mut parts = Vec::new();
    let budget = session.project.settings.memory.memory_tokens.min(room / 6);
    let in_focus = ranking.map(focus).unwrap_or_default();
    match (budget > 0).then(|| session.memory().for_prompt(task, &in_focus, budget)) {
        Some(Ok((notes, ids))) if !ids.is_empty() => {
            parts.push(prompt!(context::notes, notes));
            session.turn.learning.pending().recalled.extend(ids);
        }
        Some(Err(error)) => session.notify(format!("going on without memory: {error:#}")),
        _ => {}
    }
    let skills = match stage {
        Stage::First => session.skills().listing(task, SKILL_TOKENS.min(room / 6)),
        Stage::FollowUp => session.skills().reminder(task, REMINDER_TOKENS.min(room / 6)),
    };
    if !skills.is_empty() {
        parts.push(prompt!(context::skills, skills));
    }
    session.redactor.redact(&parts.join("\n")).into_owned()
}

fn focus(ranking: &Ranking) -> Vec<Focus> {
    let least = ranking.files.iter().map(|file| file.score).fold(0.0, f32::max) * FOCUS_SHARE;
    let files = ranking.files.iter().filter(|file| file.pinned || file.score > least);
    let focus = |file: &crate::index::RankedFile| Focus {
        path: file.path.clone(),
        symbols: file.symbols.iter().take(SYMBOLS_IN_FOCUS).map(|it| it.name.clone()).collect(),
    };
    files.take(FILES_IN_FOCUS).map(focus).collect()
}
