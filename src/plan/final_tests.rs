//! A plan's last act is to prove its whole change. The steps' checks are not run again: a later
//! step may rightly undo what one looked for.

use super::supervisor::Supervisor;
use super::team::recording;
use crate::agent::{self, Event, StepState, Summary};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::verify::proof::{Baseline, may_weaken_tests};
use crate::verify::{Selection, TestCommand, TestSummary, Tests, feedback};

/// Where tests must pass, they run before the first step, so that a command that cannot start ends
/// the plan at once. Otherwise the proof runs them on its copy of the starting tree.
pub(super) async fn baseline(supervisor: &Supervisor) -> Result<Baseline, Problem> {
    let Supervisor { team, plan, .. } = supervisor;
    let session = team.session();
    // A step that is a command may well install what the tests lack.
    let may_install = plan.steps.iter().any(|step| step.command.is_some());
    let has_begun = supervisor.state().steps.iter().any(|step| step.state == StepState::Done);
    let command = TestCommand::find(&session.project, &plan.task).ok();
    let Some(command) = command.filter(|_| must_pass(supervisor) && !may_install && !has_begun)
    else {
        return Ok(Baseline::default());
    };
    let tests = Tests::new(command, session.clone(), team.gate.clone());
    team.events_of("before the plan")(Event::CheckStarted { command: tests.command() });
    let mark = session.turn.recorder.mark();
    let outcome = tests.run_selection(Selection::Everything).await;
    recording(session, move |recorder| recorder.roll_back(mark, "the tests before a plan")).await?;
    let outcome = outcome?;
    team.events_of("before the plan")(Event::Tests(feedback::for_people(&outcome)));
    // A script that the plan is to write need not be there yet.
    let is_missing =
        |problem: &Problem| problem.stop == Stop::Usage && !tests.command().contains('/');
    match outcome.obstacle(true).filter(is_missing) {
        Some(problem) => Err(problem),
        None => Ok(Baseline { results: outcome.results, suites: tests.suites() }),
    }
}

fn must_pass(supervisor: &Supervisor) -> bool {
    let settings = &supervisor.team.session().project.settings.run;
    supervisor.state().tests_required || settings.test_command.is_some() || settings.require_proof
}

pub(super) async fn judge(
    supervisor: &Supervisor,
    baseline: Baseline,
    summary: &mut Summary,
) -> Result<(), Problem> {
    let Supervisor { team, plan, .. } = supervisor;
    let session = team.session();
    let settings = &session.project.settings;
    let done = || summary.steps.iter().filter(|step| step.state == StepState::Done);
    let unchecked = done().filter(|it| it.check.is_none() && !it.changes.is_empty()).count();
    let progress = format!("{} of {} step(s) done.", done().count(), summary.steps.len());
    summary.answer.clone_from(&progress);
    let must_pass = must_pass(supervisor);
    let steps: Vec<u64> = done().filter_map(|step| step.revert).collect();
    let files =
        recording(session, move |recorder| recorder.patch_of_steps(&steps)?.files()).await?;
    let mut weakened = files.iter().filter(|file| file.after.is_none()).cloned();
    // A project that had tests does not pass by losing all of them.
    let lost_tests = weakened.any(may_weaken_tests);
    match TestCommand::find(&session.project, &plan.task) {
        Err(problem) if must_pass || lost_tests => {
            return Err(Problem { stop: Stop::NoTests, ..problem });
        }
        Err(_) => {}
        Ok(command) => {
            let tests = Tests::new(command, session.clone(), team.gate.clone());
            let tested = summary.tests.insert(TestSummary::default());
            let outcome = agent::verification(tests, tested, &team.events)
                .judge(&plan.task, baseline, files)
                .await;
            let asks_for_a_change =
                plan.steps.iter().any(|it| it.command.is_none() && it.tool.is_none());
            match outcome {
                Err(problem) if problem.stop == Stop::NoTests && !must_pass => {}
                Err(problem) if problem.stop == Stop::NoChange && !asks_for_a_change => {
                    return Ok(());
                }
                outcome => return outcome,
            }
            summary.tests = None;
        }
    }
    summary.answer =
        format!("{progress} There is no test command, so only the steps' checks were run.");
    if unchecked > 0 {
        summary.answer += &format!(" {unchecked} step(s) changed files and had no check.");
        if settings.team.multi_agent {
            let message = "the work cannot be accepted, since nothing verified it";
            return Err(Problem::new(Stop::Unverified, message)
                .hint("name a test command with --test-command CMD"));
        }
    }
    Ok(())
}
