//! Brings a finished step into the project, exactly once: one step in the history, one commit.

use super::step::Ending;
use super::store::Committing;
use super::supervisor::Supervisor;
use super::team::{Setback, Workplace, recording};
use crate::agent::{Event, StepState};
use crate::git;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::tools::ToolError;
use crate::undo::{Conflict, Mark};

const LONGEST_SUBJECT: usize = 72;

impl Supervisor {
    /// Puts right what an earlier process left, and makes this one the plan's owner.
    pub(super) async fn recover(&self) -> Result<(), Problem> {
        let session = self.team.session();
        let (run, kept, committing) = {
            let state = self.state();
            (state.run.clone(), state.kept, state.committing.clone())
        };
        let is_resumed = !run.is_empty();
        if is_resumed {
            recording(session, move |recorder| recorder.roll_back_run(&run, kept)).await.map_err(
                |problem| {
                    problem.hint(
                        "an unfinished step could not be undone; see `snapcontext revert --list`",
                    )
                },
            )?;
        }
        let newest = session.turn.recorder.last_step();
        self.save(|state| {
            (state.run, state.kept) = (session.turn.recorder.run().to_owned(), newest)
        })?;
        if let Some(Committing { step: at, head }) = committing {
            let mark = session.turn.recorder.mark();
            let recorded = self.state().steps[at].revert.unwrap_or_default();
            let (programs, has_moved) = ((&session.project).into(), self.head() != head);
            let taking_over = recording(session, move |recorder| {
                recorder.take_over(recorded)?;
                if has_moved { recorder.finish_commit(head.as_deref(), programs) } else { Ok(None) }
            });
            let made = taking_over.await?;
            let is_made = made.is_some();
            self.state().steps[at].commit = made;
            if is_made || self.commit(at, mark).await?.is_none() {
                self.end(at, StepState::Done, None)?;
            }
        }
        let fresh = self.plan.reports();
        self.save(|state| {
            let open = state.steps.iter_mut().zip(fresh).filter(|it| it.0.state != StepState::Done);
            open.for_each(|(step, fresh)| *step = fresh);
        })?;
        if is_resumed {
            (self.team.events)(Event::Plan { steps: self.state().steps.clone() });
        }
        Ok(())
    }

    /// Does a step in the project itself.
    pub(super) async fn in_place(
        &self,
        at: usize,
        setback: Option<Setback>,
    ) -> Result<(), Problem> {
        let _alone = self.copies.hold_still().await;
        let events = self.team.events_of(&self.plan.steps[at].id);
        let workplace = Workplace { gate: self.team.gate.clone(), events };
        match self.attempts(at, &workplace, setback).await? {
            Ending::Passed(_) => self.end(at, StepState::Done, None),
            Ending::Failed(reason) => self.end(at, StepState::Failed, Some(reason)),
        }
    }

    /// Takes in a step that was done in a copy.
    pub(super) async fn merge(&self, at: usize, ending: Ending) -> Result<(), Problem> {
        let patch = match ending {
            Ending::Passed(patch) => patch,
            Ending::Failed(reason) => return self.end(at, StepState::Failed, Some(reason)),
        };
        let alone = self.copies.hold_still().await;
        let session = self.team.session();
        let (mark, label) = (session.turn.recorder.mark(), self.label(at));
        let merging = recording(session, move |recorder| match recorder.apply(&patch, &label) {
            Ok(()) => Ok(None),
            Err(error) => error.downcast::<Conflict>().map(Some),
        });
        let setback = match merging.await? {
            Some(Conflict(paths)) => Setback::new(format!(
                "another step changed the same lines of {}; this one is redone on the merged tree",
                paths.join(", ")
            )),
            None => match self.land(at, mark).await? {
                Some(refusal) => refusal,
                None => return self.end(at, StepState::Done, None),
            },
        };
        drop(alone);
        self.update(at, |step| {
            (step.state, step.reason) = (StepState::Retrying, Some(setback.reason.clone()))
        });
        self.in_place(at, Some(setback)).await
    }

    /// Records and commits all since `mark`, or undoes it and returns what a commit hook said.
    pub(super) async fn land(&self, at: usize, mark: Mark) -> Result<Option<Setback>, Problem> {
        let label = self.label(at);
        let squashing = recording(self.team.session(), move |recorder| {
            Ok((recorder.patch_since(mark)?.changes(), recorder.squash(mark, &label)?))
        });
        let (changes, recorded) = squashing.await?;
        let head = self.head();
        self.save(|state| {
            (state.steps[at].changes, state.steps[at].revert) = (changes, recorded);
            state.kept = recorded.unwrap_or(state.kept);
            state.committing = recorded.map(|_| Committing { step: at, head });
        })?;
        self.commit(at, mark).await
    }

    async fn commit(&self, at: usize, mark: Mark) -> Result<Option<Setback>, Problem> {
        let session = self.team.session();
        let project = &session.project;
        if !super::commits_steps(project) {
            return Ok(None);
        }
        // A run that asked for commits has failed on this before its first step.
        if let Err(problem) = git::check_for_commits(&project.root) {
            session.notify_once(problem.message);
            return Ok(None);
        }
        let problem = match crate::session::commit(session, self.message(at)).await {
            Ok(commit) => {
                self.state().steps[at].commit = commit;
                return Ok(None);
            }
            Err(problem) => problem,
        };
        let stop = problem.stop;
        let error = session.redactor.redact(&ToolError::from(problem).to_string()).into_owned();
        if session.turn.cancel.is_cancelled() {
            return Err(Problem::interrupted());
        }
        if stop != Stop::CommitRefused {
            return Err(Problem::failed(format!(
                "step {} cannot be committed: {error}",
                self.plan.steps[at].id
            ))
            .hint("put that right or add --no-git-commit"));
        }
        self.save(|state| {
            let recorded = state.steps[at].revert.take();
            state.steps[at].changes.clear();
            (state.kept, state.committing) = (recorded.map_or(state.kept, |it| it - 1), None);
        })?;
        let label = format!("{} (refused by a hook)", self.label(at));
        recording(session, move |recorder| recorder.roll_back(mark, &label)).await?;
        Ok(Some(Setback { output: error, ..Setback::new("a commit hook refused".into()) }))
    }

    fn head(&self) -> Option<String> {
        git::head(&self.team.session().project.root).map(|head| head.commit)
    }

    pub(super) fn label(&self, at: usize) -> String {
        let step = &self.plan.steps[at];
        self.team
            .session()
            .redactor
            .redact(&format!("step {}: {}", step.id, step.task))
            .into_owned()
    }

    fn message(&self, at: usize) -> String {
        if let Some(message) = &self.team.session().project.settings.git.commit_message {
            return message.clone();
        }
        let label = self.label(at).replace('\0', "");
        let subject = crate::git::subject(&label, LONGEST_SUBJECT);
        if subject == label { format!("{subject}\n") } else { format!("{subject}\n\n{label}\n") }
    }
}
