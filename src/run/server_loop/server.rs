//! Starts the dev server, waits for it, and says what is wrong with it.

use std::time::{Duration, Instant};

use url::Url;

use super::output;
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::text::head_and_tail;
use crate::policy::Zone;
use crate::sandbox::{Loopback, Status};
use crate::session::BackgroundJob;
use crate::tools::{Gate, PageCheck, parse_url};
use crate::verify::TestRun;
use crate::verify::detect::{Flutter, WEB_DEVICE, dev_server};

const POLL: Duration = Duration::from_millis(100);
/// How long a server with an open port gets to say where its page is.
const TIME_TO_ANNOUNCE: Duration = Duration::from_secs(2);
/// How long one that has reported an error gets to come up all the same.
const TIME_TO_RECOVER: Duration = Duration::from_secs(15);
/// For the lines that a request causes.
const LATE_OUTPUT: Duration = Duration::from_millis(300);
const FLUTTER_PORT: u16 = 5000;
const FLUTTER_IS_UP: &str = "Flutter run key commands";
const LONGEST_OUTPUT: usize = 4000;

pub struct DevServer {
    pub line: String,
    /// The page that the user named.
    page: Option<Url>,
    /// An application on a device has none.
    has_page: bool,
    running: Option<BackgroundJob>,
}

pub struct Check {
    /// Its `failures` are the errors' first lines, and its `output` the server's.
    pub run: TestRun,
    pub errors: Vec<String>,
    pub page: Option<Url>,
    pub blocked: Vec<String>,
}

enum Start {
    Up(Option<Url>),
    Failed(String),
}

impl DevServer {
    pub fn find(project: &Project) -> Result<Self, Problem> {
        let settings = &project.settings.web;
        let page = settings.default_url.as_deref().map(|text| match parse_url(text) {
            Ok((url, site)) if site.zone() == Zone::Loopback => Ok(url),
            _ => Err(Problem::usage(format!("default_url is `{text}`, which is not on localhost"))
                .hint("name the dev server's page, such as http://localhost:3000/")),
        });
        let page = page.transpose()?;
        let device = settings.device.as_deref().unwrap_or(WEB_DEVICE);
        let port = page.as_ref().and_then(Url::port).unwrap_or(FLUTTER_PORT);
        let (line, is_flutter) = match settings.server_command.as_deref().map(str::trim) {
            Some("") | None => {
                let found =
                    dev_server(&project.root, &Flutter { device, port }).ok_or_else(|| {
                        Problem::usage("no dev server was detected in this project")
                            .hint("name its command with --server-command CMD")
                    })?;
                (found.command, found.kind == "Flutter")
            }
            Some(line) => (line.to_owned(), false),
        };
        if project.is_flag("device") && !is_flutter {
            return Err(Problem::usage(format!("--device is for `flutter run`, and not `{line}`"))
                .hint("leave it out, or make it part of --server-command"));
        }
        Ok(Self { line, page, has_page: !is_flutter || device == WEB_DEVICE, running: None })
    }

    pub async fn stop(&mut self) {
        if let Some(job) = self.running.take() {
            job.stop().await;
        }
    }

    /// Starts it afresh, so that nothing depends on a reload, and leaves it running.
    pub async fn check(&mut self, gate: &Gate) -> Result<Check, Problem> {
        self.stop().await;
        let (session, began) = (gate.session(), Instant::now());
        let patience =
            Duration::from_secs(session.project.settings.web.server_timeout.get().into());
        let others = match session.conversation.sandbox.loopback().await {
            Loopback::Own(ports) => ports,
            Loopback::Shared => Vec::new(),
        };
        let job = gate.start_server(&self.line).await?;
        self.running = Some(job.clone());
        let start =
            session.turn.cancel.run_until_cancelled(self.wait(gate, &job, &others, patience));
        let (page, PageCheck { mut errors, blocked }) =
            match start.await.ok_or_else(Problem::interrupted)?? {
                Start::Failed(why) => (None, PageCheck { errors: vec![why], blocked: Vec::new() }),
                Start::Up(None) => (None, PageCheck::default()),
                Start::Up(Some(url)) => {
                    let checked = gate.check_page(&url, patience).await;
                    if session.turn.cancel.is_cancelled() {
                        return Err(Problem::interrupted());
                    }
                    (Some(url), checked?)
                }
            };
        tokio::time::sleep(LATE_OUTPUT).await;
        let printed = session.redactor.redact(&job.unread()).into_owned();
        errors.extend(output::errors(&printed).into_iter().map(|it| head_and_tail(it, 500)));
        if errors.is_empty() {
            errors.extend(self.ending(gate, &job)?);
        }
        let status = match (&page, errors.len()) {
            (Some(url), 0) => format!("{url} is clean"),
            (None, 0) => "the application is running, and its output is clean".into(),
            (_, count) => format!("{count} error(s)"),
        };
        let run = TestRun {
            command: self.line.clone(),
            passed: errors.is_empty(),
            output: if errors.is_empty() {
                String::new()
            } else {
                head_and_tail(&printed, LONGEST_OUTPUT)
            },
            failures: errors.iter().filter_map(|it| it.lines().next()).map(String::from).collect(),
            counts: None,
            seconds: began.elapsed().as_secs_f64(),
            status,
        };
        Ok(Check { run, errors, page, blocked })
    }

    /// `others` are the ports that other commands held before it started.
    async fn wait(
        &self,
        gate: &Gate,
        job: &BackgroundJob,
        others: &[u16],
        patience: Duration,
    ) -> Result<Start, Problem> {
        let (began, mut opened, mut complained) = (Instant::now(), None, None);
        loop {
            if let Some(ending) = self.ending(gate, job)? {
                return Ok(Start::Failed(ending));
            }
            let printed = job.unread();
            if !self.has_page && printed.contains(FLUTTER_IS_UP) {
                return Ok(Start::Up(None));
            }
            let mut ports = match gate.session().conversation.sandbox.loopback().await {
                Loopback::Own(ports) if self.has_page => ports,
                _ => Vec::new(),
            };
            ports.retain(|port| !others.contains(port));
            let named =
                self.page.clone().map_or_else(|| output::addresses(&printed), |it| vec![it]);
            for url in named.into_iter().filter(|_| self.has_page).take(8) {
                let port = url.port_or_known_default().unwrap_or_default();
                if ports.contains(&port) || gate.adopt_port(port).await {
                    return Ok(Start::Up(Some(url)));
                }
            }
            if let Some(port) = ports.iter().min().filter(|_| self.page.is_none())
                && opened.get_or_insert_with(Instant::now).elapsed() > TIME_TO_ANNOUNCE
            {
                return Ok(Start::Up(Url::parse(&format!("http://localhost:{port}/")).ok()));
            }
            let has_given_up = !output::errors(&printed).is_empty()
                && complained.get_or_insert_with(Instant::now).elapsed() > TIME_TO_RECOVER;
            if has_given_up || began.elapsed() > patience {
                let place = self.page.as_ref().map(|url| format!(" at {url}")).unwrap_or_default();
                let seconds = began.elapsed().as_secs();
                return Ok(Start::Failed(format!(
                    "the server did not answer{place} in {seconds} s"
                )));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// How it ended, if it has. The error is for what no edit can mend.
    fn ending(&self, gate: &Gate, job: &BackgroundJob) -> Result<Option<String>, Problem> {
        let Some(finished) = job.result().transpose()? else { return Ok(None) };
        if let Status::Exited(126 | 127) = finished.status {
            let said = finished.output.trim().lines().last().unwrap_or_default();
            let said = gate.session().redactor.redact(said);
            return Err(Problem::failed(format!("`{}` cannot be run: {said}", self.line))
                .hint("install what it needs, or name another command with --server-command CMD"));
        }
        let denial =
            finished.denial.map(|it| format!("; the sandbox denied this: {it}; {}", it.hint()));
        Ok(Some(format!("the server ended: {}{}", finished.status, denial.unwrap_or_default())))
    }
}
