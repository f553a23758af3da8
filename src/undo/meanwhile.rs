//! A command that runs on can destroy files between two steps. That time is a step too, so that
//! they can be had back. It belongs to no run, since the user may be at work as well.

use anyhow::{Context, Result};

use super::journal::{Record, StepKind};
use super::pending::{PendingStep, Scope};
use super::recorder::{Recorder, Step};
use super::review::{CommandEdit, paths_with_folders};

const LABEL: &str = "changed while a background command ran";
const ADOPTED_LABEL: &str = "a command in the background";

pub struct Meanwhile {
    recorder: Recorder,
    pending: PendingStep,
}

impl Recorder {
    pub fn begin_meanwhile(&self) -> Result<Meanwhile> {
        let data = self.journal.folder.parent().unwrap_or(&self.journal.folder);
        let recorder = Self::new(&self.journal.root, data, &self.task);
        let heading = recorder.heading(LABEL, StepKind::Background)?;
        let pending = PendingStep::begin(&recorder.journal, heading, Scope::Tree)?;
        Ok(Meanwhile { recorder, pending })
    }

    /// Moves edits out of a step of `meanwhile` into a new step of this run, once they are known to
    /// be a command's. Returns that step's number.
    pub fn adopt(&self, meanwhile: &Self, step: u64, edits: &[CommandEdit]) -> Result<u64> {
        let _hold = self.journal.hold()?;
        let mut rest = meanwhile.record(step).context("the step is not of that time")?;
        let paths = paths_with_folders(edits);
        let transitions = rest.transitions.extract_if(.., |it| paths.contains(&it.path)).collect();
        let heading = self.heading(ADOPTED_LABEL, StepKind::Command)?;
        let mut own = Record { heading, transitions, ignored: Vec::new(), ..rest.clone() };
        if rest.every_transition().next().is_none() {
            self.journal.rewrite(&own)?;
        } else {
            // In this order, a crash leaves the edits in both steps rather than in neither.
            self.journal.append(&mut own)?;
            self.journal.rewrite(&rest)?;
        }
        let id = own.id;
        self.progress().records.push(own);
        Ok(id)
    }
}

impl Meanwhile {
    /// With the recorder that knows the step.
    pub fn finish(self) -> Result<Option<(Step, Recorder)>> {
        let step = self.recorder.finish(self.pending)?;
        Ok(step.map(|step| (step, self.recorder)))
    }
}
