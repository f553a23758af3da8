//! Says in words why each file was chosen.

use super::evidence::{Evidence, Note, Signal};
use super::task::Task;
use crate::index::{FileId, Index};

const MAX_CLUES: usize = 3;
const MAX_WORDS: usize = 5;
const WORDS_TRIED: usize = 12;
const FAINT: f32 = 0.1;

/// At least one reason for each of `files`.
pub fn explain(
    index: &Index,
    task: &Task,
    evidence: &Evidence,
    files: &[FileId],
) -> Vec<Vec<String>> {
    let mut shared: Vec<Vec<(usize, &str)>> = vec![Vec::new(); files.len()];
    for word in task.terms.iter().take(WORDS_TRIED) {
        let holders = index.files_with(word.term);
        for (file, words) in files.iter().zip(&mut shared) {
            if holders.binary_search(file).is_ok() {
                words.push((holders.len(), word.text));
            }
        }
    }
    let reasons = |(&file, mut words): (&FileId, Vec<(usize, &str)>)| {
        let mut notes: Vec<&Note> =
            evidence.notes.iter().filter(|it| it.file == file && it.strength >= FAINT).collect();
        let worth = |note: &Note| note.strength * note.signal.file_weight();
        notes.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        let mut reasons = Vec::new();
        for reason in notes.into_iter().filter_map(phrase) {
            if reasons.len() < MAX_CLUES && !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        words.sort_unstable();
        let rarest: Vec<&str> = words.iter().take(MAX_WORDS).map(|&(_, word)| word).collect();
        if !rarest.is_empty() {
            reasons.push(format!("mentions {}", rarest.join(", ")));
        } else if reasons.is_empty() {
            reasons.push("its path or text shares words with the task".to_owned());
        }
        reasons
    };
    files.iter().zip(shared).map(reasons).collect()
}

fn phrase(Note { signal, detail, .. }: &Note) -> Option<String> {
    Some(match signal {
        Signal::Path => "named in the task".to_owned(),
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
        _ => return None,
    })
}
