//! The lines that set the agent to work.

use std::sync::Arc;

use super::{Chat, Shown, Update};
use crate::agent::{Agent, Conversations, Event, Spent, Summary};
use crate::plan;
use crate::plan::team::advice;
use crate::plan::team::advice::Scope;
use crate::platform::problem::Problem;
use crate::run::Job;
use crate::run::server_loop::{Pace, ServerLoop};
use crate::tools::{Gate, off_thread};
use crate::verify::{TestCommand, Tests, feedback};

const LONGEST_FUNCTION: u32 = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    Answered,
    TestsPass,
    ServerIsClean,
}

impl Chat {
    pub(super) async fn turn(&mut self, task: &str, until: Until) -> Result<(), Problem> {
        let spent = self.report.status().spent;
        spent.allow_more(&self.project.settings.run)?;
        let steering = self.handle.steer();
        let job = self.job(task).await?;
        let tests = (until == Until::TestsPass).then(|| self.tests(&job.gate, task)).transpose()?;
        let server = (until == Until::ServerIsClean)
            .then(|| ServerLoop::new(&self.project, Pace::Automatic));
        let server = server.transpose()?;
        self.attach(task).await?;
        self.take_attachments().await;
        let (notes, images) = (std::mem::take(&mut self.notes), std::mem::take(&mut self.images));
        let agent = self.agent().await?;
        agent.steer_by(steering);
        notes.into_iter().for_each(|note| agent.note(note));
        images.into_iter().for_each(|image| agent.show(image));

        self.keep_promise(task);
        let summary = match server {
            Some(server) => job.run_with_server(server, &mut self.agent).await,
            None => job.run(tests, &mut self.agent).await,
        };
        self.conclude(spent, summary);
        Ok(())
    }

    /// The plan's agents work apart from the conversation, which is given the outcome as a turn.
    pub(super) async fn plan(&mut self, task: &str) -> Result<(), Problem> {
        let spent = self.report.status().spent;
        spent.allow_more(&self.project.settings.run)?;
        let task = &self.with_attachments(task);
        let job = self.job(task).await?;
        self.agent().await?;
        let summary = plan::run(&job, plan::Source::Task(None)).await;
        if !summary.steps.is_empty() {
            let steps =
                summary.steps.iter().map(|it| format!("- {}: {}\n", it.state.word(), it.task));
            let changed: Vec<_> = summary.changes.iter().map(|it| it.path.as_str()).collect();
            let outcome = format!(
                "That was run as a plan:\n{}Changed: {}\n{}",
                steps.collect::<String>(),
                changed.join(", "),
                summary.error.as_deref().unwrap_or_default()
            );
            self.keep_promise(task);
            let agent = self.agent().await?;
            job.store(agent);
            agent.hear_of(task, outcome);
        }
        self.conclude(spent, summary);
        Ok(())
    }

    /// The static survey. The model hears of it with the next message.
    pub(super) async fn advise(&mut self, deep: bool) -> Result<(), Problem> {
        let (session, scope) = (
            self.session.clone(),
            Scope { paths: Vec::new(), longest_function: LONGEST_FUNCTION, deep },
        );
        let findings = off_thread(move || Ok(advice::findings(&session, &scope)?)).await?;
        if findings.is_empty() {
            self.report.note("The survey found nothing.");
            return Ok(());
        }
        self.notes.push(format!("A static survey found:\n{}", advice::listed(&findings)));
        self.report.show(Shown::Text(findings.iter().map(|it| format!("{it}\n")).collect()));
        Ok(())
    }

    fn conclude(&self, spent: Spent, summary: Summary) {
        let context = self.agent.as_ref().map(Agent::context_use);
        self.report.update(|status| {
            // The summary also counts the requests that send no event.
            (status.spent, status.context) = (spent, context);
            let Summary { requests, usage, cost, .. } = summary;
            status.spent.add(Spent { requests, usage, cost });
        });
        self.report.send(Update::Event(Event::Result(Box::new(summary))));
    }

    /// Runs the tests once. The model hears the outcome with the next message.
    pub(super) async fn test(&mut self, command: &str) -> Result<(), Problem> {
        let gate = self.gate();
        let tests = match command {
            "" => self.tests(&gate, "")?,
            line => Tests::new(TestCommand::Given(line.into()), self.session.clone(), gate),
        };
        let events = self.report.events();
        events(Event::TestsStarted { command: tests.command(), attempt: 0 });
        let (outcome, verdict) = tests.verify().await?;
        let run = feedback::for_people(&outcome);
        self.notes.push(format!("The user ran `{}`: {}\n{}", run.command, run.status, run.output));
        events(Event::Tests(run));
        if verdict.passed && !verdict.is_valid_pass() {
            self.report.show(Shown::Warning(format!("the pass is not valid: {}", verdict.reason)));
        }
        Ok(())
    }

    fn tests(&self, gate: &Arc<Gate>, task: &str) -> Result<Tests, Problem> {
        Ok(Tests::new(TestCommand::find(&self.project, task)?, self.session.clone(), gate.clone()))
    }

    pub(super) fn gate(&self) -> Arc<Gate> {
        Arc::new(Gate::new(self.session.clone()))
    }

    pub(super) async fn job(&mut self, task: &str) -> Result<Job, Problem> {
        let model = self.model().await?;
        Ok(Job { task: task.into(), model, gate: self.gate(), events: self.report.events() })
    }

    /// The conversation's agent, with the model and the session of this line.
    pub(super) async fn agent(&mut self) -> Result<&mut Agent, Problem> {
        let job = self.job("").await?;
        let mut agent = self.agent.take().unwrap_or_else(|| job.new_agent());
        if let Some(stored) = self.stored.take() {
            let id = stored.heading.id.clone();
            // One that is in use stays the conversation to go on with, until /clear.
            let reread = || Conversations::of(&self.project).open(&id).ok();
            agent.resume(stored).inspect_err(|_| self.stored = reread())?;
        }
        agent.switch_model(job.model);
        agent.set_gate(job.gate);
        Ok(self.agent.insert(agent))
    }
}
