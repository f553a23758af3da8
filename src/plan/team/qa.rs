//! The QA Tester attacks a change. Its word counts for nothing: work goes back only for a test
//! that it wrote, that fails twice running, and whose failure was not there without it.

use std::path::Path;

use super::{RoleAgent, Setback, Team, Workplace, json_in, recording, within};
use crate::agent::Event;
use crate::config::Severity;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::platform::text::head_and_tail;
use crate::prompts::prompt;
use crate::undo::{Mark, Patch};
use crate::verify::{Outcome, TestCommand};
use crate::workspace::test_files::is_test_file;

const ROOM_FOR_DIFF: usize = 10_000;

pub struct QaRound<'a> {
    pub team: &'a std::sync::Arc<Team>,
    pub workplace: &'a Workplace,
    pub task: &'a str,
    pub check: Option<&'a str>,
    /// Where the change began.
    pub start: Mark,
}

/// Tests that fail, and are in the tree.
struct Finding {
    files: Vec<String>,
    line: String,
    /// How the command ended without them.
    before: Outcome,
    outcome: Outcome,
}

impl QaRound<'_> {
    /// `None` when the change stands.
    pub async fn run(&self, mut programmer: RoleAgent) -> Result<Option<Setback>, Problem> {
        let session = self.workplace.gate.session();
        let rounds = session.project.settings.team.qa_iterations;
        let mut sent_back = 0;
        while sent_back < rounds {
            let Some(finding) = self.attack().await? else { break };
            let mut setback = Some(Setback::of("the QA test", &finding.outcome));
            let with_tests = session.turn.recorder.mark();
            while let Some(Setback { reason, output, .. }) =
                setback.as_ref().filter(|_| sent_back < rounds)
            {
                sent_back += 1;
                self.say(format!("sent back to the Programmer (round {sent_back}): {reason}"));
                let input = prompt!(
                    qa::sent_back,
                    reason,
                    output,
                    files = finding.files.join(", "),
                    task = session.redactor.redact(self.task)
                );
                programmer.follow_up(input).await?;
                setback = self.judge_fix(&finding, with_tests).await?;
            }
            if let Some(setback) = setback {
                return Ok(Some(Setback { is_final: true, ..setback }));
            }
        }
        Ok(None)
    }

    async fn judge_fix(
        &self,
        finding: &Finding,
        with_tests: Mark,
    ) -> Result<Option<Setback>, Problem> {
        let changes = self.patch_since(with_tests).await?.changes();
        if let Some(change) = changes.iter().find(|change| finding.files.contains(&change.path)) {
            let reason = format!("the QA test {} was changed, and must be put back", change.path);
            return Ok(Some(Setback::new(reason)));
        }
        let outcome = self.workplace.test(&finding.line).await?;
        if is_new_failure(&outcome, &finding.before) {
            return Ok(Some(Setback::of("the QA test", &outcome)));
        }
        self.workplace.check(self.check).await
    }

    /// Unless there is a finding, the tree ends as it was.
    async fn attack(&self) -> Result<Option<Finding>, Problem> {
        let session = self.workplace.gate.session();
        let change = self.patch_since(self.start).await?;
        if change.changes().is_empty() {
            return Ok(None);
        }
        let suite = TestCommand::find(&session.project, self.task).ok().map(|it| it.line());
        let mark = session.turn.recorder.mark();
        let reply = self.consult(&change, suite.as_deref()).await?;
        let tests = self.patch_since(mark).await?;
        let files: Vec<String> = tests.changes().into_iter().map(|change| change.path).collect();
        let line = suite.or_else(|| own_command(&reply, &files)).or(self.check.map(String::from));
        let why_not = match (files.iter().find(|path| !is_test_file(Path::new(path))), line) {
            (Some(path), _) => format!("it changed {path}, which is not a test"),
            _ if files.is_empty() => "it wrote no test".to_owned(),
            (None, None) => "there is no command to run its tests with".to_owned(),
            (None, Some(line)) => match self.reproduce(&line, tests, mark).await? {
                Some((before, outcome)) => {
                    return Ok(Some(Finding { files, line, before, outcome }));
                }
                None => "no test of its own fails".to_owned(),
            },
        };
        self.roll_back(mark).await?;
        self.say(format!("the QA Tester showed no defect: {why_not}"));
        Ok(None)
    }

    async fn consult(&self, change: &Patch, suite: Option<&str>) -> Result<String, Problem> {
        let effort = match self.workplace.gate.session().project.settings.team.qa_severity {
            Severity::Low => prompt!(qa::low_severity),
            Severity::Medium => prompt!(qa::medium_severity),
            Severity::High => {
                prompt!(qa::high_severity)
            }
        };
        let running = match suite {
            Some(line) => prompt!(qa::suite, line),
            None => prompt!(qa::no_suite).into(),
        };
        let diff = head_and_tail(&self.workplace.diff(change)?, ROOM_FOR_DIFF);
        let request = prompt!(qa::attack, diff, effort, running, task = self.task);
        let workplace = Workplace {
            gate: self.workplace.gate.clone(),
            events: within(&self.workplace.events, "qa_tester"),
        };
        let _aside = workplace.gate.session().seen().set_aside();
        let mut agent =
            self.team.spawn_role(self.team.roles.get("qa_tester")?, &workplace, &request).await?;
        match agent.start().await {
            // It ran out of turns or got stuck. What it wrote so far is judged all the same.
            Err(problem) if problem.exit() == Exit::NotDone => {
                self.team.budget.allow_request().map(|()| String::new())
            }
            other => other,
        }
    }

    /// The outcomes without and with the tests, if they show a failure of their own.
    async fn reproduce(
        &self,
        line: &str,
        tests: Patch,
        mark: Mark,
    ) -> Result<Option<(Outcome, Outcome)>, Problem> {
        let first = self.workplace.test(line).await?;
        if first.passed || first.obstacle(true).is_some() || first.report.found_no_tests {
            return Ok(None);
        }
        self.roll_back(mark).await?;
        let mut before = self.workplace.test(line).await?;
        // A command that names a new file cannot pass without it.
        before.passed |= tests.changes().iter().any(|change| {
            change.kind == crate::undo::ChangeKind::Added && names(line, &change.path)
        });
        recording(self.workplace.gate.session(), move |recorder| {
            recorder.apply(&tests, "QA tests")
        })
        .await?;
        let second = self.workplace.test(line).await?;
        Ok((is_new_failure(&first, &before) && is_new_failure(&second, &before))
            .then_some((before, second)))
    }

    async fn patch_since(&self, mark: Mark) -> Result<Patch, Problem> {
        recording(self.workplace.gate.session(), move |recorder| recorder.patch_since(mark)).await
    }

    async fn roll_back(&self, mark: Mark) -> Result<(), Problem> {
        recording(self.workplace.gate.session(), move |recorder| {
            recorder.roll_back(mark, "QA tests")
        })
        .await
    }

    fn say(&self, message: String) {
        (self.workplace.events)(Event::Notice { message });
    }
}

fn is_new_failure(now: &Outcome, before: &Outcome) -> bool {
    let was_there = |name: &str| before.report.failures.iter().any(|it| it.name == name);
    let had_none = before.passed || before.report.found_no_tests;
    !now.passed && (had_none || now.report.failures.iter().any(|it| !was_there(&it.name)))
}

/// A command that has nothing to do with its tests would prove nothing.
fn own_command(reply: &str, files: &[String]) -> Option<String> {
    let line = json_in(reply).find_map(|value| value["command"].as_str().map(String::from))?;
    files.iter().any(|file| names(&line, file)).then_some(line)
}

fn names(line: &str, file: &str) -> bool {
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').any(|word| word == stem)
}
