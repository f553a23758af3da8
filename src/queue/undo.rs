//! Undoes a task. The history knows what is in force, so the queue does not keep that.

use super::{Queue, QueueError, work};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::undo::{Recorder, Reverted, StepKind, Target};

impl Queue {
    /// Undoes what a finished task changed. It blocks.
    pub fn revert(&self, id: &str) -> Result<Reverted, QueueError> {
        if !self.task(id)?.status.is_final() {
            return Err(QueueError::conflict("that task has not ended; cancel it first"));
        }
        let (project, steps) = self.steps_in_force(id)?;
        if steps.is_empty() {
            return Err(QueueError::conflict("that task has no change left to revert"));
        }
        revert_steps(&project, steps).map_err(QueueError::Conflict)
    }

    /// A task's project, and those of its steps that are not reverted. It blocks.
    pub fn steps_in_force(&self, id: &str) -> Result<(Project, Vec<u64>), QueueError> {
        let task = self.task(id)?;
        let project = work::project(self.options(), &task.request).map_err(QueueError::Conflict)?;
        let mut steps = recorder(&project).log()?;
        steps.retain(|it| Some(&it.heading.run) == task.run.as_ref());
        steps.retain(|it| it.reverted_by.is_none() && it.heading.kind != StepKind::Revert);
        Ok((project, steps.iter().map(|it| it.step.id).collect()))
    }
}

/// As `snapcontext revert STEP...`. It blocks.
pub fn revert_steps(project: &Project, steps: Vec<u64>) -> Result<Reverted, Problem> {
    let recorder = recorder(project);
    let mut reverted = recorder.revert(&Target::Steps(steps))?;
    match recorder.commit_revert(&reverted, project.into()) {
        Ok(committed) => reverted.step.notices.extend(committed.notices),
        Err(error) => reverted.step.notices.push(format!("no revert commit was made: {error:#}")),
    }
    Ok(reverted)
}

fn recorder(project: &Project) -> Recorder {
    Recorder::new(&project.root, &project.home.project_data(&project.root), "revert")
}
