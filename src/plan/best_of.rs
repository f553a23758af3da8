//! Several independent attempts at one task. Of those that are done, the smallest is kept, and a
//! proven one before any other.

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::Store;
use super::team::{Copies, Team, Workplace, recording};
use crate::agent::{
    self, Agent, Budget, Event, Job, OpenConversation, StepReport, StepState, Summary,
};
use crate::platform::problem::Problem;
use crate::platform::stop::{Exit, Stop};
use crate::provider::Model;
use crate::session::{Answer, Attendance, Detail, Question};
use crate::undo::Patch;
use crate::verify::proof::{Baseline, Level};
use crate::verify::{TestCommand, TestSummary, Tests};

struct Attempt {
    report: StepReport,
    passed: Result<Passed, Problem>,
}

struct Passed {
    patch: Patch,
    diff: String,
    is_proven: bool,
}

pub async fn run(job: &Job, attempts: u32, summary: &mut Summary) -> Result<(), Problem> {
    let team = Team::without_commits(job);
    let store = Store::lock(&job.session().project)?;
    let copies = Copies::new(team.clone(), store.copies());
    copies.clear().await;
    let outcome = BestOf { job, team: &team, copies: &copies }.run(attempts, summary).await;
    copies.clear().await;
    outcome
}

struct BestOf<'a> {
    job: &'a Job,
    team: &'a Arc<Team>,
    copies: &'a Copies,
}

impl BestOf<'_> {
    async fn run(&self, count: u32, summary: &mut Summary) -> Result<(), Problem> {
        let session = self.team.session();
        let settings = &session.project.settings;
        let command = TestCommand::find(&session.project, &self.job.task)?;
        if settings.run.confirm && matches!(session.turn.attendance, Attendance::Nobody) {
            return Err(Problem::new(
                Stop::NeedsApproval,
                "the edits would need approval, and nobody can be asked",
            )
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

        let rank = |(at, attempt): (usize, &Attempt)| {
            let passed = attempt.passed.as_ref().ok()?;
            Some((!passed.is_proven, size(&passed.diff), at))
        };
        let best = attempts.iter().enumerate().filter_map(rank).min().map(|(_, _, at)| at);
        for (at, attempt) in attempts.iter_mut().enumerate() {
            if attempt.passed.is_ok() && Some(at) != best {
                attempt.report.state = StepState::Skipped;
                attempt.report.reason =
                    attempt.report.reason.take().map(|it| it + ", and another was better");
            }
        }
        summary.steps = attempts.iter().map(|attempt| attempt.report.clone()).collect();
        if session.turn.cancel.is_cancelled() {
            return Err(Problem::interrupted());
        }
        let Some(best) = best else {
            let problems = attempts.into_iter().filter_map(|attempt| attempt.passed.err());
            return Err(none_passed(problems.collect()));
        };
        let Attempt { report, passed } = attempts.swap_remove(best);
        let Passed { patch, diff, .. } = passed?;
        if in_copies
            && settings.run.confirm
            && matches!(session.turn.attendance, Attendance::Person(_))
        {
            let title = format!("Keep attempt {}?", report.id);
            let question =
                Question { title, detail: Detail::Diff(diff), notes: Vec::new(), always: None };
            if !matches!(session.ask(question).await, Some(Answer::Once | Answer::Always)) {
                return Err(Problem::new(
                    Stop::Declined,
                    "the attempt was declined; nothing was changed",
                ));
            }
        }
        let tests = Tests::new(command, session.clone(), self.team.gate.clone());
        let files = patch.files()?;
        let label = format!("attempt {} of {count}", report.id);
        recording(session, move |recorder| recorder.apply(&patch, &label)).await?;
        summary.answer = report.answer;
        if settings.git.git_commit {
            let message = settings.git.commit_message.clone();
            let message = message.unwrap_or_else(|| session.turn.recorder.describe_waiting());
            summary.steps[best].commit = crate::session::commit(session, message).await?;
        }
        let tested = summary.tests.insert(TestSummary::default());
        agent::verification(tests, tested, &self.job.events)
            .judge(&self.job.task, Baseline::default(), files)
            .await
    }

    async fn attempt(&self, number: u32, in_copies: bool) -> Attempt {
        let mut report = StepReport {
            id: number.to_string(),
            task: format!("attempt {number}"),
            ..Default::default()
        };
        (report.state, report.attempts) = (StepState::Running, 1);
        (self.team.events)(Event::Step(Box::new(report.clone())));
        let events = self.team.events_of(&report.id);
        let passed = async {
            if !in_copies {
                return self
                    .work(&Workplace { gate: self.team.gate.clone(), events }, &mut report)
                    .await;
            }
            let copy = self.copies.take(events).await?;
            let passed = self.work(&copy.workplace, &mut report).await;
            self.copies.give_back(copy);
            passed
        };
        let passed = passed.await;
        (report.state, report.reason) = match &passed {
            Ok(Passed { diff, .. }) => {
                (StepState::Done, Some(format!("it passed with {} changed line(s)", size(diff).0)))
            }
            Err(problem) => (StepState::Failed, Some(problem.message.clone())),
        };
        (self.team.events)(Event::Step(Box::new(report.clone())));
        Attempt { report, passed }
    }

    /// The test loop, and then the files back as they were.
    async fn work(
        &self,
        workplace: &Workplace,
        report: &mut StepReport,
    ) -> Result<Passed, Problem> {
        let (session, task) = (workplace.gate.session(), self.job.task.clone());
        let role = self.team.roles.get("programmer")?;
        let model: Arc<dyn Model> = self.team.models.for_role(role, &task).await?;
        let command = TestCommand::find(&self.team.session().project, &task)?;
        let tests = Tests::new(command, session.clone(), workplace.gate.clone());
        let job = &Job {
            task,
            model,
            gate: Arc::new(workplace.gate.for_attempt()),
            budget: Arc::new(Budget::share_of(&self.team.budget, role.max_turns)),
            events: workplace.events.clone(),
        };
        let mark = session.turn.recorder.mark();
        session.seen().forget();
        let conversation = &mut OpenConversation::default();
        let mut agent = Agent { job, conversation, role: None, steering: None };
        let tested = &mut TestSummary::default();
        let outcome = agent.until_tests_pass(tests, &mut report.answer, tested).await;
        let label = report.task.clone();
        let undone = recording(session, move |recorder| {
            let patch = recorder.patch_since(mark)?;
            recorder.roll_back(mark, &label).map(|()| patch)
        });
        let patch = undone.await?;
        outcome.or_else(|it| if it.stop == Stop::OldFailures { Ok(()) } else { Err(it) })?;
        report.changes = patch.changes();
        let diff = workplace.diff(&patch)?;
        let is_proven = tested.proof.as_ref().is_some_and(|proof| proof.level == Level::Proven);
        Ok(Passed { patch, diff, is_proven })
    }
}

/// A fault outside the work is reported as it is. Else the stop is what all attempts agree on.
fn none_passed(problems: Vec<Problem>) -> Problem {
    if let Some(outside) = problems.iter().find(|problem| problem.exit() != Exit::NotDone) {
        return outside.clone();
    }
    let first = problems.first().map(|problem| problem.stop);
    let stop = first.filter(|first| problems.iter().all(|problem| problem.stop == *first));
    let message = format!("none of the {} attempts passed; nothing was changed", problems.len());
    Problem::new(stop.unwrap_or(Stop::TestsFailed), message)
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
