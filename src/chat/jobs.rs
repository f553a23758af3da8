//! `/jobs`, and what the chat does about jobs between two lines.

use std::fmt::Write;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Chat, Shown};
use crate::platform::problem::Problem;
use crate::session::{BackgroundJob, Session};
use crate::tools::{job_endings, last_lines_of};
use crate::undo::one_line;

const LOOK_FOR_SERVERS: Duration = Duration::from_secs(1);
/// Of those that have ended.
const MOST_LISTED: usize = 5;

pub(super) enum Order {
    List,
    Stop(usize),
    StopAll,
    Open(u16),
}

impl Order {
    pub fn read(words: &str) -> Result<Self, Problem> {
        let order = match words.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Some(Self::List),
            ["stop" | "kill", "all"] => Some(Self::StopAll),
            ["stop" | "kill", id] => id.parse().ok().map(Self::Stop),
            ["open", port] => port.parse().ok().map(Self::Open),
            _ => None,
        };
        order.ok_or(Problem::usage("/jobs takes `stop ID`, `stop all`, `open PORT` or nothing"))
    }

    /// Does what needs no waiting, and so can be done in the middle of a turn.
    pub fn at_once(&self, session: &Session) -> Option<Result<Shown, Problem>> {
        let background = &session.conversation.background;
        Some(match *self {
            Self::List => Ok(list(session)),
            Self::StopAll => Ok(stop(&background.all())),
            Self::Stop(id) => background
                .find(id)
                .map(|job| stop(&[job]))
                .ok_or(Problem::usage(format!("there is no job {id}")).hint("/jobs lists them")),
            Self::Open(_) => return None,
        })
    }
}

fn list(session: &Session) -> Shown {
    let (running, ended): (Vec<_>, Vec<_>) =
        session.conversation.background.all().into_iter().partition(BackgroundJob::is_running);
    if running.is_empty() && ended.is_empty() {
        return Shown::Note("No jobs. Ctrl-B moves a running command to the background.".into());
    }
    let mut text = String::new();
    for job in ended[ended.len().saturating_sub(MOST_LISTED)..].iter().chain(&running) {
        let seconds = job.run_time().as_secs();
        let command = one_line(job.command());
        let _ = writeln!(text, "{}  {}, {seconds} s  {command}", job.id(), job.state());
        for line in last_lines_of(session, job).lines() {
            let _ = writeln!(text, "   | {line}");
        }
    }
    text.extend((!running.is_empty()).then_some("/jobs stop ID stops one."));
    Shown::Text(text)
}

fn stop(jobs: &[BackgroundJob]) -> Shown {
    let running: Vec<_> = jobs.iter().filter(|job| job.is_running()).collect();
    running.iter().for_each(|job| job.ask_to_stop());
    Shown::Note(match running[..] {
        [] => "Nothing to stop.".into(),
        [job] => format!("Stopping job {}.", job.id()),
        _ => format!("Stopping {} jobs.", running.len()),
    })
}

impl Chat {
    pub(super) async fn jobs(&mut self, words: &str) -> Result<(), Problem> {
        let order = Order::read(words)?;
        if let Order::Open(port) = order {
            return self.servers.open_by_hand(self.session(), port).await;
        }
        if let Some(shown) = order.at_once(self.session()) {
            self.report.show(shown?);
        }
        for job in self.session().conversation.background.all() {
            if job.was_stopped() {
                job.ended().await;
            }
        }
        self.note_job_endings();
        Ok(())
    }

    /// The next line. Until it comes, the user hears of jobs that end and servers that start.
    pub(super) async fn next_line(&mut self) -> Option<(String, CancellationToken)> {
        let handle = self.handle.clone();
        let session = self.session().clone();
        let background = &session.conversation.background;
        let mut next = Box::pin(handle.next());
        loop {
            tokio::select! {
                biased;
                line = &mut next => return line,
                () = background.an_ending() => {
                    self.note_job_endings();
                    self.look_around();
                }
                () = tokio::time::sleep(LOOK_FOR_SERVERS), if background.is_busy() => {}
            }
            self.servers.point_out(&session).await;
        }
    }

    /// The model hears of them with the next message.
    fn note_job_endings(&mut self) {
        for ending in job_endings(self.session()) {
            self.report.note(ending.for_people);
            self.notes.push(ending.for_the_model);
        }
    }
}
