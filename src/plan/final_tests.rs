//! A plan's last act is to run the project's tests. The steps' checks are not run again: a later
//! step may rightly undo what one looked for.

use super::supervisor::Supervisor;
use crate::agent::{self, StepState, Summary};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::verify::{TestCommand, TestSummary, Tests};

/// Counts the tests before the first step, so that the last run shows if any went missing.
pub(super) async fn count_before(supervisor: &Supervisor) -> Result<(), Problem> {
    let Supervisor { team, plan, .. } = supervisor;
    if supervisor.state().steps.iter().any(|step| step.state == StepState::Done) {
        return Ok(());
    }
    let Ok(command) = TestCommand::find(&team.session().project, &plan.task) else { return Ok(()) };
    let events = team.events_of("before the plan");
    let counted = match supervisor.look(&command.line(), "the tests before a plan", events).await {
        Ok(outcome) => outcome.tests_run(),
        // A step may well install what the tests lack.
        Err(problem) if problem.stop == Stop::TestsBlocked => None,
        Err(problem) => return Err(problem),
    };
    supervisor.save(|state| state.tests_before = counted)
}

pub(super) async fn judge(supervisor: &Supervisor, summary: &mut Summary) -> Result<(), Problem> {
    let Supervisor { team, plan, .. } = supervisor;
    let session = team.session();
    let settings = &session.project.settings;
    let done = || summary.steps.iter().filter(|step| step.state == StepState::Done);
    let unchecked = done().filter(|it| it.check.is_none() && !it.changes.is_empty()).count();
    let progress = format!("{} of {} step(s) done.", done().count(), summary.steps.len());
    summary.answer.clone_from(&progress);
    let count_before = supervisor.state().tests_before;
    // A project that had tests does not pass by losing all of them.
    let must_pass = supervisor.state().tests_required
        || settings.run.test_command.is_some()
        || count_before > Some(0);
    match TestCommand::find(&session.project, &plan.task) {
        Err(problem) if must_pass => return Err(Problem { stop: Stop::NoTests, ..problem }),
        Err(_) => {}
        Ok(command) => {
            let mut tests = Tests::new(command, session.clone(), team.gate.clone());
            for change in summary.steps.iter().flat_map(|step| &step.changes) {
                tests.cover(change.path.as_ref());
            }
            let tested = summary.tests.insert(TestSummary { count_before, ..Default::default() });
            let outcome = agent::verification(tests, tested, &team.events).judge_final_tree().await;
            if must_pass || tested.count_after != Some(0) {
                return outcome;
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
