//! One step: attempt, check, and on failure roll back and try again knowing what went wrong.

use std::sync::Arc;

use super::condition::{Condition, Operand};
use super::format::Step;
use super::supervisor::Supervisor;
use super::{hooks, variables};
use crate::agent::StepState;
use crate::prompts::prompt;
use crate::undo::{Mark, Patch};

use super::team::{QaRound, Setback, Workplace, recording};
use crate::agent::Events;
use crate::platform::problem::Problem;
use crate::platform::stop::{Exit, Stop};
use crate::platform::text::head_and_tail;
use crate::provider::ToolCall;
use crate::session::{Answer, Attendance, Detail, Question};
use crate::verify::Outcome;
use crate::workspace::{rel_path, text};

/// Bytes of the prompt for the results of other steps, and for the whole job's description.
const ROOM_FOR_RESULTS: usize = 4000;
const ROOM_FOR_GOAL: usize = 2500;
const ROOM_FOR_SETBACK: usize = 4000;

pub enum Ending {
    Passed(Patch),
    Failed(String),
}

impl Supervisor {
    /// Unless the step passes, the workplace's files end as they were. In the project itself, passing
    /// includes the commit.
    pub(super) async fn attempts(
        &self,
        at: usize,
        workplace: &Workplace,
        mut last: Option<Setback>,
    ) -> Result<Ending, Problem> {
        let session = workplace.gate.session();
        let is_in_place = Arc::ptr_eq(session, self.team.session());
        let mut tried = 0;
        loop {
            tried += 1;
            self.update(at, |step| {
                (step.state, step.reason) = (StepState::Running, None);
                step.attempts += 1;
            });
            let mark = session.turn.recorder.mark();
            let mut outcome = self.attempt(at, workplace, mark, last.as_ref()).await;
            if let Ok(None) = outcome {
                self.state().steps[at].output = None;
                let patch = recording(session, move |recorder| recorder.patch_since(mark)).await?;
                match is_in_place {
                    true => outcome = Ok(self.land(at, mark).await?),
                    false => self.save(|_| {})?,
                }
                if let Ok(None) = outcome {
                    return Ok(Ending::Passed(patch));
                }
            }
            let label = format!("{} (attempt {tried})", self.label(at));
            let undone = recording(session, move |recorder| {
                let patch = recorder.patch_since(mark)?;
                recorder.roll_back(mark, &label).map(|()| patch)
            });
            let undone = undone.await?;
            let Some(mut setback) = outcome? else { continue };
            setback.diff = workplace.diff(&undone)?;
            self.save(|state| {
                state.steps[at].output = Some(setback.output.clone()).filter(|it| !it.is_empty());
            })?;
            if setback.is_final || !self.may_retry(at, workplace, tried, &setback).await {
                self.state().steps[at].stop = Some(setback.stop);
                return Ok(Ending::Failed(format!("{}, after {tried} attempt(s)", setback.reason)));
            }
            self.update(at, |step| {
                (step.state, step.reason) = (StepState::Retrying, Some(setback.reason.clone()));
            });
            last = Some(setback);
        }
    }

    async fn may_retry(
        &self,
        at: usize,
        workplace: &Workplace,
        tried: u32,
        setback: &Setback,
    ) -> bool {
        let session = workplace.gate.session();
        if !matches!(session.turn.attendance, Attendance::Person(_)) {
            return tried < session.project.settings.run.max_iterations.get();
        }
        let question = Question {
            title: format!("Try step {} again?", self.plan.steps[at].id),
            detail: Detail::Text(format!("{}\n{}", setback.reason, setback.output).trim().into()),
            notes: vec![
                "No skips it and the steps that depend on it. Ctrl-C stops the plan.".into(),
            ],
            always: None,
        };
        matches!(session.ask(question).await, Some(Answer::Once | Answer::Always))
    }

    /// `Err` stops the whole plan; a setback only this attempt.
    async fn attempt(
        &self,
        at: usize,
        workplace: &Workplace,
        mark: Mark,
        last: Option<&Setback>,
    ) -> Result<Option<Setback>, Problem> {
        let (session, attempt) = (workplace.gate.session(), self.state().steps[at].attempts);
        let step = match hooks::before(session, &self.plan.steps[at], attempt).await {
            Ok(step) => step,
            Err(blocked) => return Ok(Some(blocked)),
        };
        let setback = match self.work_on(at, &step, workplace, mark, last).await {
            Err(problem) if problem.exit() == Exit::NotDone => {
                self.team.budget.allow_request()?;
                Some(problem.into())
            }
            other => other?,
        };
        let answer = self.state().steps[at].answer.clone();
        let detail = setback.as_ref().map_or(&answer, |setback| &setback.reason);
        hooks::after(session, &step, attempt, setback.is_none(), detail).await;
        Ok(setback)
    }

    /// `step` is the plan's step `at`, as hooks have left it.
    async fn work_on(
        &self,
        at: usize,
        step: &Step,
        workplace: &Workplace,
        mark: Mark,
        last: Option<&Setback>,
    ) -> Result<Option<Setback>, Problem> {
        let session = workplace.gate.session();
        let lookup = |name: &str| self.variable(name, at);
        let mut programmer = None;
        let answer = if let Some(command) = &step.command {
            let line = variables::in_command(command, &lookup);
            let arguments = serde_json::json!({"command": line});
            match call(workplace, "run_command", arguments).await? {
                Ok(output) => output,
                Err(setback) => return Ok(Some(setback)),
            }
        } else if let Some(tool) = &step.tool {
            let arguments = variables::in_json(&step.args, &lookup);
            match call(workplace, tool, arguments).await? {
                Ok(output) => output,
                Err(setback) => return Ok(Some(setback)),
            }
        } else {
            let role = self.team.roles.get(step.role.as_deref().unwrap_or("programmer"))?;
            let mut agent =
                self.team.spawn_role(role, workplace, &self.prompt(at, step, last)).await?;
            let answer = agent.start().await?;
            if let Some(problem) = agent.job.gate.attempted_changes().why_nothing_changed()
                && step.role.is_none()
            {
                let patch = recording(session, move |recorder| recorder.patch_since(mark)).await?;
                if patch.changes().is_empty() {
                    let is_final = problem.stop == Stop::ChangesRefused;
                    return Ok(Some(Setback { is_final, ..problem.into() }));
                }
            }
            programmer = Some(agent);
            answer
        };
        self.state().steps[at].answer = session.redactor.redact(answer.trim()).into_owned();
        if let Some(setback) = workplace.check(step.check.as_deref()).await? {
            return Ok(Some(setback));
        }
        let settings = &session.project.settings.team;
        match programmer.filter(|_| settings.multi_agent && settings.qa_tester) {
            Some(programmer) => {
                let (task, check) = (&*step.task, step.check.as_deref());
                QaRound { team: &self.team, workplace, task, check, start: mark }
                    .run(programmer)
                    .await
            }
            None => Ok(None),
        }
    }

    /// The step's own task comes last.
    fn prompt(&self, at: usize, step: &Step, last: Option<&Setback>) -> String {
        let mut parts = Vec::new();
        if !self.plan.task.is_empty() {
            let goal = head_and_tail(&self.plan.task, ROOM_FOR_GOAL);
            parts.push(prompt!(plan::goal, goal));
        }
        for needed in self.plan.needs(at) {
            let done = &self.state().steps[needed];
            let files: Vec<&str> = done.changes.iter().map(|change| change.path.as_str()).collect();
            let account = prompt!(
                plan::step_result,
                paths = rel_path::name_some(&files),
                answer = done.answer
            );
            let account = head_and_tail(&account, ROOM_FOR_RESULTS / step.depends_on.len());
            parts.push(prompt!(plan::step_done, id = done.id, account));
        }
        if let Some(Setback { reason, output, diff, .. }) = last {
            parts.push(prompt!(plan::rolled_back, reason));
            let room = ROOM_FOR_SETBACK / 2;
            parts.push(head_and_tail(output, room));
            parts.extend(
                (!diff.is_empty()).then(|| prompt!(plan::undone, diff = head_and_tail(diff, room))),
            );
        }
        if !step.files.is_empty() {
            parts.push(prompt!(plan::expected_files, paths = step.files.join(", ")));
        }
        parts.extend(step.check.as_ref().map(|check| prompt!(plan::check, check)));
        let task = variables::in_text(&step.task, &|name| self.variable(name, at));
        parts.push(prompt!(plan::step, task));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    fn variable(&self, name: &str, at: usize) -> Option<String> {
        let source = &self.state().steps[self.plan.source_of(name, at)?];
        (source.state == StepState::Done).then(|| source.answer.clone())
    }

    /// Runs a command that is only to look: whatever it changes is undone under `label`.
    pub(super) async fn look(
        &self,
        line: &str,
        label: &'static str,
        events: Events,
    ) -> Result<Outcome, Problem> {
        let _alone = self.copies.hold_still().await;
        let session = self.team.session();
        let mark = session.turn.recorder.mark();
        let outcome = Workplace { gate: self.team.gate.clone(), events }.test(line).await;
        recording(session, move |recorder| recorder.roll_back(mark, label)).await?;
        outcome
    }

    /// Judged on the project as it is when the step's turn comes.
    pub(super) async fn condition_holds(&self, at: usize) -> Result<bool, Problem> {
        let Some(text) = &self.plan.steps[at].condition else { return Ok(true) };
        let session = self.team.session();
        let file = |path: &str| {
            session.workspace.locate(path).ok().filter(|it| !session.secrets.is_secret(it.path()))
        };
        let value = |operand| match operand {
            Operand::Text(text) => Some(text.to_owned()),
            Operand::Variable(name) => self.variable(name, at),
            Operand::ResultOf(step) => {
                Some(match self.state().steps[self.plan.position(step)?].state {
                    StepState::Done => "ok".to_owned(),
                    other => other.word().to_owned(),
                })
            }
        };
        Ok(match Condition::parse(text).map_err(Problem::usage)? {
            Condition::FileExists(path) => {
                session.workspace.locate(path).is_ok_and(|it| it.path().exists())
            }
            Condition::FileContains(path, wanted) => {
                let found = file(path).and_then(|file| text::decode(&file.read().ok()?));
                found.is_some_and(|found| found.text.contains(wanted))
            }
            Condition::VariableExists(name) => self.variable(name, at).is_some(),
            Condition::Equal(left, right) => value(left) == value(right),
            Condition::Unequal(left, right) => value(left) != value(right),
            Condition::CommandSucceeds(line) => {
                let events = self.team.events_of(&self.plan.steps[at].id);
                self.look(line, "a step's condition", events).await?.exit_code == Some(0)
            }
        })
    }
}

async fn call(
    workplace: &Workplace,
    tool: &str,
    arguments: serde_json::Value,
) -> Result<Result<String, Setback>, Problem> {
    let arguments = if arguments.is_null() { "{}".into() } else { arguments.to_string() };
    let call = ToolCall { id: "step".into(), name: tool.into(), arguments };
    let result = crate::agent::run_call(&workplace.gate, &workplace.events, &call).await;
    if workplace.gate.session().turn.cancel.is_cancelled() {
        return Err(Problem::interrupted());
    }
    Ok(match result.is_error {
        false => Ok(result.content),
        true => Err(Setback { output: result.content, ..Setback::new(format!("{tool} failed")) }),
    })
}
