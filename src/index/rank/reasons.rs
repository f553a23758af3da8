//! Says in words why each file was chosen.

use super::evidence::{Evidence, Note, Signal};
use super::weights::Weights;
use crate::index::FileId;

const MAX_CLUES: usize = 3;
const MAX_WORDS: usize = 5;

const FAINT: f32 = 0.2;

/// At least one reason, the strongest first.
pub fn explain(evidence: &Evidence, weights: &Weights, file: FileId) -> Vec<String> {
    let mut notes: Vec<&Note> =
        evidence.notes.iter().filter(|it| it.file == file && it.strength >= FAINT).collect();
    let worth = |note: &Note| note.strength * weights.file[note.signal];
    notes.sort_by(|a, b| worth(b).total_cmp(&worth(a)).then(a.detail.cmp(&b.detail)));
    let mut reasons = Vec::new();
    for reason in notes.into_iter().filter_map(phrase) {
        if reasons.len() < MAX_CLUES && !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    let mut words: Vec<_> = evidence.words.get(&file).into_iter().flatten().collect();
    words.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut seen = foldhash::HashSet::default();
    let best: Vec<&str> = words
        .iter()
        .map(|(_, word)| word.as_str())
        .filter(|it| seen.insert(*it))
        .take(MAX_WORDS)
        .collect();
    if !best.is_empty() {
        reasons.push(format!("matches {}", best.join(", ")));
    } else if reasons.is_empty() {
        reasons.push("its path shares a word with the task".to_owned());
    }
    reasons
}

fn phrase(Note { signal, detail, .. }: &Note) -> Option<String> {
    Some(match signal {
        Signal::Imported => format!("imported by {detail}"),
        Signal::Path | Signal::TitlePath => "named in the task".to_owned(),
        Signal::Module | Signal::ProseModule => format!("the task names {detail}"),
        Signal::Frame => format!("in the error output{detail}"),
        Signal::Defines
        | Signal::DefinesInProse
        | Signal::DefinesInTitle
        | Signal::DefinesPlainWord
        | Signal::DefinesMember => format!("defines {detail}"),
        Signal::Message => "holds a message that the task quotes".to_owned(),
        Signal::PastedLine => "holds code that the task quotes".to_owned(),
        Signal::UnderTest => format!("tested by {detail}"),
        Signal::FailingTest => format!("holds the test {detail}"),
        Signal::Changed => "has uncommitted changes".to_owned(),
        Signal::Recent => "changed in a recent commit".to_owned(),
        Signal::CoChanged => format!("often changes with {detail}"),
        Signal::CalledByNamed => format!("called by {detail}"),
        Signal::CommonFrame => "many failures pass through it".to_owned(),
        Signal::PastCommit => "changed in a commit with a similar title".to_owned(),
        _ => return None,
    })
}
