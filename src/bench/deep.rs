//! Runs the whole agent on the tasks, and judges it by tests that it had no hand in.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::arena::Attempt;
use super::tasks::Files;
use super::{Arena, Effort, Suite, Task};
use crate::platform::problem::Problem;
use crate::provider::Model;
use crate::verify::Outcome;
use crate::workspace::test_files::{is_test_configuration, is_test_file};

/// Something that is known about one task.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Finding {
    Trial(Trial),
    /// Its project's tests do not pass on this machine even when solved.
    Skipped {
        task: String,
        reason: String,
    },
    Checked {
        task: String,
        fails_before: bool,
    },
}

#[derive(Serialize)]
pub struct Trial {
    pub task: String,
    pub language: String,
    pub auto_context: bool,
    pub solved: bool,
    #[serde(flatten)]
    pub effort: Effort,
    /// What the judging run of the tests said.
    pub tests: String,
    pub error: Option<String>,
}

pub struct Contest<'a> {
    pub model: &'a Arc<dyn Model>,
    /// Each task is tried with each of these values of `auto_context`.
    pub contexts: &'a [bool],
    pub test_loop: bool,
}

/// With no `contest`, it checks the tasks themselves: the tests fail before and pass after.
pub async fn run(
    arena: &Arena,
    suite: &Suite,
    contest: Option<Contest<'_>>,
    found: &mut dyn FnMut(Finding),
) -> Result<(), Problem> {
    for tasks in suite.tasks.chunk_by(|a, b| Arc::ptr_eq(&a.project, &b.project)) {
        let project = &tasks[0].project;
        let solved = arena.test(&project.files, &project.test).await?;
        for task in tasks {
            let id = || task.id.clone();
            match &contest {
                _ if !solved.passed => found(Finding::Skipped { task: id(), reason: why(&solved) }),
                None => {
                    let fails_before = !arena.test(&task.start, &project.test).await?.passed;
                    found(Finding::Checked { task: id(), fails_before });
                }
                Some(contest) => {
                    for context in contest.contexts {
                        found(Finding::Trial(
                            trial(arena, task, contest, *context, &solved).await?,
                        ));
                    }
                }
            }
        }
    }
    Ok(())
}

fn why(outcome: &Outcome) -> String {
    let last = outcome.output.trim().lines().next_back().unwrap_or_default();
    format!("even when solved, `{}` gives: {}: {last}", outcome.command, outcome.status)
}

async fn trial(
    arena: &Arena,
    task: &Task,
    contest: &Contest<'_>,
    auto_context: bool,
    reference: &Outcome,
) -> Result<Trial, Problem> {
    let command = task.project.test.as_str();
    arena.lay_out(&task.start)?;
    let in_loop = contest.test_loop.then_some(command);
    let attempt = arena.attempt(contest.model, &task.prompt, in_loop, auto_context).await?;
    let judged = arena.test(&with_original_tests(task, &attempt), command).await?;
    Ok(Trial {
        task: task.id.clone(),
        language: task.language.clone(),
        auto_context,
        // Code that exits early also exits with 0.
        solved: judged.passed && judged.tests_run() >= reference.tests_run(),
        effort: attempt.effort,
        tests: judged.status,
        error: attempt.error,
    })
}

/// The starting tree with the agent's changes, but for those to tests and their configuration.
fn with_original_tests(task: &Task, attempt: &Attempt) -> Files {
    let mut files = task.start.clone();
    for path in attempt.changes.iter().map(|change| &change.path) {
        let is_test = is_test_file(Path::new(path)) || is_test_configuration(Path::new(path));
        if is_test && task.edits.iter().all(|edit| edit.path != *path) {
            continue;
        }
        match attempt.texts.get(path) {
            Some(text) => files.insert(path.clone(), text.clone()),
            None => files.remove(path),
        };
    }
    files
}
