//! Measures the editor on flawed edits. It needs no model, and touches no file.

use serde::Serialize;

use super::Suite;
use super::flaws::{Case, FLAWS};
use crate::workspace::edit::{self, Edit, Scope};
use crate::workspace::{diff, text};

#[derive(Serialize)]
pub struct Report {
    pub tasks: usize,
    /// The edits that have a right result.
    pub to_apply: Tally,
    /// The edits that have none.
    pub to_refuse: Tally,
    pub flaws: Vec<Row>,
    pub wrong: Vec<Wrong>,
}

#[derive(Serialize)]
pub struct Row {
    pub flaw: &'static str,
    pub must_be_refused: bool,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub cases: usize,
    pub applied_rightly: usize,
    pub refused: usize,
    pub applied_wrongly: usize,
}

#[derive(Serialize)]
pub struct Wrong {
    pub task: String,
    pub flaw: &'static str,
    /// From what the file should be to what it is.
    pub diff: String,
}

enum Outcome {
    Right,
    Refused,
    Wrong(String),
}

impl Tally {
    fn count(&mut self, outcome: &Outcome) {
        self.cases += 1;
        match outcome {
            Outcome::Right => self.applied_rightly += 1,
            Outcome::Refused => self.refused += 1,
            Outcome::Wrong(_) => self.applied_wrongly += 1,
        }
    }
}

pub fn run(suite: &Suite) -> Report {
    let edits = suite.tasks.iter().flat_map(|task| task.edits.iter().map(move |edit| (task, edit)));
    let sound: Vec<_> = edits
        .filter_map(|(task, edit)| {
            Some((task, edit, Case::of(&task.project.files[&edit.path], edit)?))
        })
        .collect();
    let mut report = Report {
        tasks: suite.tasks.len(),
        to_apply: Tally::default(),
        to_refuse: Tally::default(),
        flaws: Vec::new(),
        wrong: Vec::new(),
    };
    for (flaw, spoil) in FLAWS {
        let mut row = Row { flaw, must_be_refused: false, tally: Tally::default() };
        for (task, edit, sound) in &sound {
            let mut case = sound.clone();
            spoil(&mut case);
            if case == *sound {
                continue;
            }
            let outcome = attempt(&case, &edit.path);
            row.must_be_refused = case.wanted.is_none();
            row.tally.count(&outcome);
            let total =
                if row.must_be_refused { &mut report.to_refuse } else { &mut report.to_apply };
            total.count(&outcome);
            if let Outcome::Wrong(diff) = outcome {
                report.wrong.push(Wrong { task: task.id.clone(), flaw, diff });
            }
        }
        report.flaws.extend((row.tally.cases > 0).then_some(row));
    }
    report
}

/// Right means equal to the byte.
fn attempt(case: &Case, path: &str) -> Outcome {
    let bytes = case.file.as_bytes();
    let edit = Edit { old: &case.old, new: &case.new, scope: Scope::Unique };
    let edited = text::decode(bytes).and_then(|before| edit::apply(bytes, &before, edit).ok());
    match (edited, &case.wanted) {
        (None, _) => Outcome::Refused,
        (Some(edited), Some(wanted)) if edited.bytes == wanted.as_bytes() => Outcome::Right,
        (Some(edited), wanted) => {
            let wanted = wanted.as_ref().unwrap_or(&case.file);
            Outcome::Wrong(diff::unified(path, wanted, &edited.after.text))
        }
    }
}
