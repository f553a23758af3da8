//! Several independent attempts at one task. The smallest whose verdict passes is kept.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};

use super::Store;
use super::team::{Copies, Crew, Desk, recording};
use crate::agent::{Agent, Budget, Event, StepReport, StepState, Summary, TestSummary};
use crate::platform::problem::{Exit, Problem};
use crate::provider::Model;
use crate::run::Job;
use crate::session::{Answer, Attendance, Detail, Question};
use crate::undo::Patch;
use crate::verify::{TestCommand, Tests, test_loop};

struct Attempt {
    report: StepReport,
    /// With its diff.
    passed: Result<(Patch, String), Problem>,
}

pub async fn run(job: &Job, attempts: u32) -> Summary {
    let (started, crew) = (Instant::now(), Crew::for_many_turns(job));
    let mut summary = Summary::default();
    let work = async {
        job.announce("team", None).await?;
        let store = Store::lock(&job.session().project)?;
        let copies = Copies::new(crew.clone(), store.copies());
        copies.clear().await;
        let outcome =
            BestOf { job, crew: &crew, copies: &copies }.run(attempts, &mut summary).await;
        copies.clear().await;
        outcome
    };
    let outcome = job.within_time_limit(work).await;
    job.summarise(outcome, crew.budget.spent(), started, summary)
}

struct BestOf<'a> {
    job: &'a Job,
    crew: &'a Arc<Crew>,
    copies: &'a Copies,
}

impl BestOf<'_> {
    async fn run(&self, count: u32, summary: &mut Summary) -> Result<(), Problem> {
        let session = self.crew.session();
        let settings = &session.project.settings;
        let command = TestCommand::find(&session.project, &self.job.task)?;
        if settings.run.confirm && matches!(session.attendance, Attendance::Nobody) {
            return Err(Problem::failed("the edits would need approval, and nobody can be asked")
                .hint("add --auto or --no-confirm"));
        }
        let in_copies = self.copies.are_possible().await;
        let width = settings.team.parallel.unwrap_or(settings.team.max_parallel.get());
        let width = if !in_copies {
            1
        } else if width == 0 {
            usize::MAX
        } else {
            width
        };
        let attempts = stream::iter(1..=count).map(|number| self.attempt(number, in_copies));
        let mut attempts: Vec<Attempt> =
            attempts.buffered(width.min(count as usize)).collect().await;

        let size =
            |(at, attempt): (usize, &Attempt)| Some((size(&attempt.passed.as_ref().ok()?.1), at));
        let best = attempts.iter().enumerate().filter_map(size).min().map(|(_, at)| at);
        for (at, attempt) in attempts.iter_mut().enumerate() {
            if attempt.passed.is_ok() && Some(at) != best {
                attempt.report.state = StepState::Skipped;
                attempt.report.reason =
                    attempt.report.reason.take().map(|it| it + ", and was not the smallest");
            }
        }
        summary.steps = attempts.iter().map(|attempt| attempt.report.clone()).collect();
        if session.cancel.is_cancelled() {
            return Err(crate::agent::interrupted());
        }
        let Some(best) = best else {
            let mut problems = attempts.into_iter().filter_map(|attempt| attempt.passed.err());
            let none = Problem::failed(format!(
                "none of the {count} attempts passed; nothing was changed"
            ));
            return Err(problems.find(|problem| problem.exit != Exit::NotDone).unwrap_or(none));
        };
        let Attempt { report, passed } = attempts.swap_remove(best);
        let (patch, diff) = passed?;
        if in_copies && settings.run.confirm && matches!(session.attendance, Attendance::Person(_))
        {
            let title = format!("Keep attempt {}?", report.id);
            let question =
                Question { title, detail: Detail::Diff(diff), notes: Vec::new(), always: None };
            if !matches!(session.ask(question).await, Some(Answer::Once | Answer::Always)) {
                return Err(Problem::failed("the attempt was declined; nothing was changed"));
            }
        }
        let mut tests = Tests::new(command, session.clone(), self.crew.gate.clone());
        patch.changes().iter().for_each(|change| tests.cover(change.path.as_ref()));
        let label = format!("attempt {} of {count}", report.id);
        recording(session, move |recorder| recorder.apply(&patch, &label)).await?;
        summary.answer = report.answer;
        if settings.history.git_commit {
            let message = settings.history.commit_message.clone();
            let message = message.unwrap_or_else(|| session.recorder.describe_waiting());
            summary.steps[best].commit = session.commit(message).await?;
        }
        let tested = summary.tests.insert(TestSummary::default());
        test_loop::final_verdict(self.job, &tests, tested).await
    }

    async fn attempt(&self, number: u32, in_copies: bool) -> Attempt {
        let mut report = StepReport {
            id: number.to_string(),
            task: format!("attempt {number}"),
            ..Default::default()
        };
        (report.state, report.attempts) = (StepState::Running, 1);
        (self.crew.events)(Event::Step(Box::new(report.clone())));
        let events = self.crew.events_of(&report.id);
        let passed = async {
            if !in_copies {
                return self
                    .work(&Desk { gate: self.crew.gate.clone(), events }, &mut report)
                    .await;
            }
            let copy = self.copies.take(events).await?;
            let passed = self.work(&copy.desk, &mut report).await;
            self.copies.give_back(copy);
            passed
        };
        let passed = passed.await;
        (report.state, report.reason) = match &passed {
            Ok((_, diff)) => {
                (StepState::Done, Some(format!("it passed with {} changed line(s)", size(diff).0)))
            }
            Err(problem) => (StepState::Failed, Some(problem.message.clone())),
        };
        (self.crew.events)(Event::Step(Box::new(report.clone())));
        Attempt { report, passed }
    }

    /// The test loop, and then the files back as they were.
    async fn work(&self, desk: &Desk, report: &mut StepReport) -> Result<(Patch, String), Problem> {
        let (session, task) = (desk.gate.session(), self.job.task.clone());
        let role = self.crew.roles.get("programmer")?;
        let model: Arc<dyn Model> = self.crew.models.for_role(role, &task).await?;
        let command = TestCommand::find(&self.crew.session().project, &task)?;
        let tests = Tests::new(command, session.clone(), desk.gate.clone());
        let job = Job { task, model, gate: desk.gate.clone(), events: desk.events.clone() };
        let budget = Arc::new(Budget::share_of(&self.crew.budget, role.max_turns));
        let (mark, mut progress) = (session.recorder.mark(), TestSummary::default());
        session.seen.forget();
        let mut agent = Agent::new(
            job.model.clone(),
            job.gate.clone(),
            budget,
            job.events.clone(),
            String::new(),
        );
        let outcome =
            test_loop::run(&job, tests, &mut agent, &mut report.answer, &mut progress).await;
        let label = report.task.clone();
        let undone = recording(session, move |recorder| {
            let patch = recorder.patch_since(mark)?;
            recorder.roll_back(mark, &label).map(|()| patch)
        });
        let patch = undone.await?;
        outcome?;
        // Deleting the failing test makes for a small diff.
        if progress.count_after < progress.count_before {
            return Err(Problem::failed("it passed, but with fewer tests than before"));
        }
        report.changes = patch.changes();
        let diff = desk.diff(&patch)?;
        Ok((patch, diff))
    }
}

/// Changed lines, and to break a tie the bytes.
fn size(diff: &str) -> (usize, usize) {
    let is_change = |line: &&str| {
        line.starts_with(['+', '-']) && !line.starts_with("--- a/") && !line.starts_with("+++ b/")
    };
    diff.lines()
        .filter(is_change)
        .fold((0, 0), |(lines, bytes), line| (lines + 1, bytes + line.len()))
}
