//! Start the dev server, check it, let the model work, and check again. The product looks at the
//! server's output and page itself; the model's word counts for nothing.

pub mod output;
mod server;

use server::{Check, DevServer};

use crate::agent::{Agent, Event, Job, Summary};
use crate::browser;
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::platform::text::head_and_tail;
use crate::prompts::prompt;
use crate::session::{Answer, Detail, Question};

/// The task of a loop that was given none.
pub const ONLY_ERRORS: &str = prompt!(server_loop::task);
const GIVING_UP: &str = "raise --max-attempts, or name the page with --default-url";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Automatic,
    /// A person judges each check.
    Manual,
}

pub struct ServerLoop {
    server: DevServer,
    pace: Pace,
}

enum Next {
    Done,
    /// With what the person said of it.
    Work(Option<String>),
}

impl ServerLoop {
    pub fn new(project: &Project, pace: Pace) -> Result<Self, Problem> {
        Ok(Self { server: DevServer::find(project)?, pace })
    }

    pub fn command(&self) -> &str {
        &self.server.line
    }

    pub(super) async fn run(
        mut self,
        agent: &mut Agent<'_>,
        summary: &mut Summary,
    ) -> Result<(), Problem> {
        let job = agent.job;
        let session = job.session();
        match browser::find(&session.project) {
            Ok(_) => job.gate.offer_browser(),
            Err(Problem { message, hint, .. }) => session.notify(format!(
                "{message}, so the page's scripts are not checked; {}",
                hint.unwrap_or_default()
            )),
        }
        let outcome = self.attempts(agent, summary).await;
        self.server.stop().await;
        outcome
    }

    async fn attempts(
        &mut self,
        agent: &mut Agent<'_>,
        summary: &mut Summary,
    ) -> Result<(), Problem> {
        let job = agent.job;
        let most = job.session().project.settings.web.max_attempts.get();
        let mut attempts = 0;
        loop {
            job.emit(Event::CheckStarted { command: self.server.line.clone() });
            let check = self.server.check(&job.gate).await?;
            job.emit(Event::Tests(summary.server.insert(check.run.clone()).clone()));
            for request in check.blocked.iter().take(3) {
                job.session().notify(request.clone());
            }
            let next = match self.pace {
                _ if attempts == 0 && job.task != ONLY_ERRORS => Next::Work(None),
                Pace::Automatic if check.run.passed => Next::Done,
                Pace::Manual if check.run.passed || attempts < most => ask(job, &check).await?,
                Pace::Automatic | Pace::Manual => Next::Work(None),
            };
            let Next::Work(remark) = next else { return job.require_a_change() };
            job.require_no_refusal()?;
            if attempts == most {
                let fault = check.run.failures.first().cloned().or(remark).unwrap_or_default();
                return Err(Problem::new(
                    Stop::ServerErrors,
                    format!("not clean after {most} attempt(s): {fault}"),
                )
                .hint(job.session().or_revert(GIVING_UP)));
            }
            let evidence = evidence(job, &check, remark);
            let input = if attempts == 0 { agent.open(&evidence).await? } else { vec![evidence] };
            summary.answer = agent.turn(input).await?;
            attempts += 1;
        }
    }
}

/// A paragraph on the server, and then its errors, which steer the ranking.
fn evidence(job: &Job, check: &Check, remark: Option<String>) -> String {
    let Check { run, errors, page, blocked } = check;
    let place = page.as_ref().map(|url| format!(", at {url},")).unwrap_or_default();
    let command = &run.command;
    let state = if run.passed {
        prompt!(server_loop::clean, command, place)
    } else {
        prompt!(server_loop::failing, command, place)
    };
    let mut parts = vec![state];
    parts.extend(remark.map(|remark| prompt!(server_loop::remark, remark)));
    parts.extend((!run.passed).then(|| errors.join("\n")));
    parts.extend(
        (!run.output.trim().is_empty()).then(|| prompt!(server_loop::output, output = run.output)),
    );
    parts.extend(
        (!blocked.is_empty()).then(|| prompt!(server_loop::blocked, requests = blocked.join("\n"))),
    );
    let session = job.session();
    let tokens = session.project.settings.run.first_request_tokens.get();
    let room = session.turn.output_limit().min(tokens as usize);
    head_and_tail(&session.redactor.redact(&parts.join("\n\n")), room)
}

async fn ask(job: &Job, Check { run, page, .. }: &Check) -> Result<Next, Problem> {
    let session = job.session();
    let mut notes = Vec::new();
    if let Some(mut url) = page.clone() {
        if let Ok(door) =
            session.conversation.sandbox.door(url.port_or_known_default().unwrap_or(0)).await
        {
            let _ = url.set_port(Some(door.port()));
        }
        notes.push(format!("Try it at {url}"));
    }
    notes.push("To say what is wrong, answer n and the reason.".into());
    let (title, detail) = match run.passed {
        true => ("Does it work?", run.status.clone()),
        false => ("Let the model fix this?", run.failures.join("\n")),
    };
    let question =
        Question { title: title.into(), detail: Detail::Text(detail), notes, always: None };
    match session.ask(question).await.ok_or_else(Problem::interrupted)? {
        Answer::No(Some(remark)) => Ok(Next::Work(Some(remark))),
        Answer::No(None) | Answer::Hunks(_) => {
            Err(Problem::new(Stop::Declined, "stopped at your word"))
        }
        Answer::Once | Answer::Always if run.passed => Ok(Next::Done),
        Answer::Once | Answer::Always => Ok(Next::Work(None)),
    }
}
