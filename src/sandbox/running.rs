//! Follows a started command to its result.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::containment::Terms;
use super::denial::{self, Circumstances};
use super::{Capture, Denial, Finished, Job, SandboxError, Status, Stream};

/// Dropping it ends the command.
pub struct Running {
    /// `None` when it was cancelled before it could start.
    job: Option<Job>,
    contained: Option<Contained>,
}

struct Contained {
    terms: Terms,
    root: PathBuf,
    line: String,
}

impl Running {
    pub(super) fn never_started() -> Self {
        Self { job: None, contained: None }
    }

    pub(super) fn on_host(job: Job) -> Self {
        Self { job: Some(job), contained: None }
    }

    pub(super) fn contained(job: Job, terms: Terms, root: &Path, line: &str) -> Self {
        let contained = Contained { terms, root: root.to_owned(), line: line.to_owned() };
        Self { job: Some(job), contained: Some(contained) }
    }

    /// For a caller that would rather have its own account of the output diagnosed. The result of
    /// `finish` then has no denial.
    pub fn take_diagnosis(&mut self) -> impl FnOnce(Status, &str) -> Option<Denial> + use<> {
        let contained = self.contained.take();
        move |status, output| {
            let has_failed = !status.success() && status != Status::Cancelled;
            contained.filter(|_| has_failed)?.diagnose(output)
        }
    }

    /// `watch` sees the raw output as it comes. On a timeout or a cancellation, every process
    /// that the command started is ended.
    pub async fn finish(
        mut self,
        timeout: Duration,
        cancel: &CancellationToken,
        mut watch: impl FnMut(Stream, &[u8]),
    ) -> Result<Finished, SandboxError> {
        let diagnose = self.take_diagnosis();
        let (began, mut capture) = (Instant::now(), Capture::default());
        let output = |stream, bytes: &[u8]| {
            capture.push(bytes);
            watch(stream, bytes);
        };
        let status = match self.job {
            Some(job) => job.follow(timeout, cancel, output).await?,
            None => Status::Cancelled,
        };
        let (duration, (output, omitted)) = (began.elapsed(), capture.finish());
        let denial = diagnose(status, &output);
        Ok(Finished { status, output, omitted, duration, denial })
    }
}

impl Contained {
    fn diagnose(&self, output: &str) -> Option<Denial> {
        if output.is_empty() {
            return None;
        }
        let Terms { view, guards, withheld, network, open_ports, .. } = &self.terms;
        let mut closed_ports = denial::open_ports();
        closed_ports.retain(|port| !open_ports.contains(port));
        let (root, line, closed_ports) = (&self.root, &self.line, &closed_ports);
        let around =
            Circumstances { root, line, view, guards, withheld, network: *network, closed_ports };
        denial::diagnose(output, &around)
    }
}
