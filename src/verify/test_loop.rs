//! Test, let the model work, test again. The product runs the tests; the model's word counts
//! for nothing.

use std::path::Path;
use std::time::Duration;

use super::{Failure, Outcome, Relevance, Tests, feedback};
use crate::agent::{Agent, Event, TestSummary};
use crate::platform::problem::Problem;
use crate::run::Job;

pub(crate) async fn run(
    job: &Job,
    mut tests: Tests,
    agent: &mut Agent,
    answer: &mut String,
    progress: &mut TestSummary,
) -> Result<(), Problem> {
    let settings = &job.session().project.settings.run;
    let attempts = settings.max_iterations.get();
    let mut outcome = whole_suite(job, &tests, progress).await?;
    progress.count_before = outcome.tests_run();
    let is_slow = outcome.duration >= Duration::from_secs(settings.slow_suite_seconds);
    let relevance = Relevance::new(&job.task, outcome.report.failures.clone());

    let room = job.session().output_limit().min(settings.first_request_tokens.get() as usize);
    let mut input = job.open(agent, &feedback::first(&outcome, &relevance, room)).await?;
    let mut failing: Vec<String> = Vec::new();
    failing
        .extend(outcome.report.failures.iter().filter(|it| !relevance.passes_over(it)).map(name));
    loop {
        progress.attempts += 1;
        *answer = agent.turn(input).await?;
        // Before the tests, which may well pass on code that nobody was allowed to change.
        job.require_a_change_if_refused()?;

        let changes = job.session().recorder.changes();
        changes.iter().for_each(|change| tests.cover(Path::new(&change.path)));
        let stems: Vec<String> = changes.iter().filter_map(|change| stem(&change.path)).collect();
        let concerns = |failure: &&Failure| relevance.concerns(failure, &stems);
        // The last attempt always ends with the whole suite, for the verdict.
        let is_last = progress.attempts == attempts;
        let first = if failing.is_empty() { &stems } else { &failing };
        let early = match tests.narrowed(first).filter(|_| is_slow && !is_last) {
            Some(line) => Some(some_tests(job, &tests, &line, progress).await?),
            None => None,
        };
        outcome = match early.filter(|early| early.report.failures.iter().any(|it| concerns(&it))) {
            Some(early) => early,
            None => whole_suite(job, &tests, progress).await?,
        };
        if outcome.passed {
            progress.unrelated_failures.clear();
            return confirm(job, &tests, progress).await;
        }

        let (ours, others): (Vec<_>, Vec<_>) = outcome.report.failures.iter().partition(concerns);
        progress.unrelated_failures = others.iter().copied().map(name).collect();
        if ours.is_empty() && !others.is_empty() && outcome.names_every_failure() {
            return Err(Problem::failed(
                "the tests still fail, but only as they did before this run",
            )
            .hint("give those failures a task of their own, or narrow --test-command"));
        }
        if is_last {
            let message = format!("the tests do not pass after {attempts} attempt(s)");
            let next = match changes.is_empty() {
                true => "the model changed nothing: say more about the task, or try another model",
                false => "raise --max-iterations",
            };
            let problem = Problem::failed(format!("{message}: {}", outcome.status));
            return Err(problem.hint(job.or_revert(next)));
        }
        input = vec![feedback::after_attempt(&outcome, &ours, &others, room)];
        failing = ours.into_iter().map(name).collect();
    }
}

/// Judges the tree as it is, once the work is over.
pub(crate) async fn final_verdict(
    job: &Job,
    tests: &Tests,
    progress: &mut TestSummary,
) -> Result<(), Problem> {
    progress.attempts = 1;
    let outcome = whole_suite(job, tests, progress).await?;
    if !outcome.passed {
        return Err(Problem::failed(format!(
            "the tests do not pass on the final tree: {}",
            outcome.status
        ))
        .hint(job.or_revert("mend that with `snapcontext fix \"TASK\"`")));
    }
    confirm(job, tests, progress).await
}

/// A pass counts only if it is about the tree as it is now.
async fn confirm(job: &Job, tests: &Tests, progress: &mut TestSummary) -> Result<(), Problem> {
    let holds =
        |progress: &TestSummary| progress.verdict.as_ref().is_some_and(|it| it.is_valid_pass());
    // A first run may rewrite a lock file or a snapshot; a second then settles it.
    if progress.verdict.as_ref().is_some_and(|verdict| !verdict.changed_during_tests.is_empty()) {
        whole_suite(job, tests, progress).await?;
    }
    if holds(progress) {
        return Ok(());
    }
    let reason = progress.verdict.as_ref().map_or("", |verdict| &verdict.reason);
    Err(Problem::failed(format!("the tests passed, but the pass is not valid: {reason}"))
        .hint("put that right, then run `snapcontext work verify`"))
}

async fn whole_suite(
    job: &Job,
    tests: &Tests,
    progress: &mut TestSummary,
) -> Result<Outcome, Problem> {
    job.emit(Event::TestsStarted { command: tests.command(), attempt: progress.attempts });
    let (outcome, verdict) = tests.verify().await?;
    progress.verdict = Some(verdict);
    progress.count_after = outcome.tests_run();
    settle(job, outcome, progress)
}

async fn some_tests(
    job: &Job,
    tests: &Tests,
    line: &str,
    progress: &mut TestSummary,
) -> Result<Outcome, Problem> {
    job.emit(Event::TestsStarted { command: line.into(), attempt: progress.attempts });
    settle(job, tests.run(line).await?, progress)
}

fn settle(job: &Job, outcome: Outcome, progress: &mut TestSummary) -> Result<Outcome, Problem> {
    job.emit(Event::Tests(progress.last_run.insert(feedback::for_people(&outcome)).clone()));
    match outcome.obstacle(progress.attempts == 0) {
        Some(problem) => Err(problem),
        None => Ok(outcome),
    }
}

fn name(failure: &Failure) -> String {
    failure.name.clone()
}

fn stem(path: &str) -> Option<String> {
    Some(Path::new(path).file_stem()?.to_string_lossy().into_owned())
}
