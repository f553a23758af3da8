//! A command that runs on can destroy files between two steps. That time is a step too, so that
//! they can be had back. It belongs to no run, since the user may be at work as well.

use anyhow::Result;

use super::journal::StepKind;
use super::pending::{PendingStep, Scope};
use super::recorder::{Recorder, Step};

const LABEL: &str = "changed while a background command ran";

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
}

impl Meanwhile {
    /// With the recorder that knows the step.
    pub fn finish(self) -> Result<Option<(Step, Recorder)>> {
        let step = self.recorder.finish(self.pending)?;
        Ok(step.map(|step| (step, self.recorder)))
    }
}
