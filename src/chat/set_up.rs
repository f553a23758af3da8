//! Setting a provider and a project up from inside the chat, and saying what is set up.

use std::iter;

use tokio::sync::oneshot;

use super::{Chat, Shown, Testing, Update, commands};
use crate::agent::{Conversations, Instructions, primer};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::prompts::prompt;
use crate::run::Until;
use crate::tools::off_thread;
use crate::verify::TestCommand;
use crate::workspace::INSTRUCTION_FILES;
use crate::workspace::rel_path::name_some;
use crate::{git, provider};

impl Chat {
    /// The front end asks for the key, which so never passes through a message.
    pub(super) async fn log_in(&mut self) -> Result<(), Problem> {
        let (reply, saved) = oneshot::channel();
        self.report.send(Update::SetUp(reply));
        if !saved.await.unwrap_or(false) {
            return Err(Problem::failed("no provider was set up")
                .hint("/login tries again, and so does `snapcontext init` in a terminal"));
        }
        self.reread_model_settings()?;
        let model = self.model().await?;
        self.report.note(format!("The model is {}/{}.", model.info().provider, model.info().model));
        self.measure().await
    }

    pub(super) fn reread_model_settings(&mut self) -> Result<(), Problem> {
        self.runner.project.reread_model_settings()?;
        provider::obey_local_flag(&mut self.runner.project);
        self.runner.disconnect();
        Ok(())
    }

    /// Reports why `line` failed. A message that found no model brings the offer to set one up.
    pub(super) fn fail(&self, line: &str, problem: Problem) {
        let lacks_a_model = problem.stop == Stop::Usage
            && self.report.status().model.is_none()
            && !commands::is_command(line);
        self.report.fail(problem);
        if lacks_a_model {
            self.report.send(Update::NoModel);
        }
    }

    /// `/init`: a turn that writes the project's instructions, or improves them.
    pub(super) async fn write_instructions(&mut self) -> Result<(), Problem> {
        self.model().await?;
        let session = self.session().clone();
        let drafting = move || Ok(primer::draft(&session.project, &session.open_index()?));
        let draft = off_thread(drafting).await?;
        let root = &self.project().root;
        let existing = INSTRUCTION_FILES.iter().find(|name| root.join(name).exists());
        let task = match existing {
            Some(file) => prompt!(chat::improve_instructions, file),
            None => prompt!(chat::write_instructions).to_owned(),
        };
        self.notes.push(prompt!(chat::instructions_draft, draft));
        // No test can prove a Markdown file.
        let testing = std::mem::replace(&mut self.testing, Testing::WhenAsked);
        let outcome = self.turn(&task, Until::Replied).await;
        self.testing = testing;
        outcome
    }

    pub(super) fn show_status(&self) {
        let status = self.report.status();
        let session = self.session();
        let project = self.project();
        let branch = git::head(&project.root).and_then(|head| head.branch);
        let branch = branch.map(|it| format!(", on {it}"));
        let trust =
            if project.awaits_trust { "; its settings await `snapcontext trust`" } else { "" };
        let conversation = self.conversation_id().map(|id| {
            let name = Conversations::of(project).name_of(&id);
            name.map_or(id.clone(), |name| format!("{name} ({id})"))
        });
        let model = status.model.as_ref().map(|it| {
            let effort = status.effort.map(|effort| format!(", effort {}", effort.name()));
            format!("{}/{}{}", it.provider, it.model, effort.unwrap_or_default())
        });
        let key = status.model.as_ref().and_then(|it| project.settings.model.api_key(&it.provider));
        let context = status.context.map(|used| {
            let window = used.window.map(|window| format!(" of {window}"));
            format!("about {} tokens{}", used.total(), window.unwrap_or_default())
        });
        let tests = TestCommand::find(project, "").ok().map(|command| {
            let verdict = status.verdict.as_ref().map_or("untested", |verdict| verdict.words());
            format!("{} ({verdict})", command.line())
        });
        let listed = |names: Vec<String>| (!names.is_empty()).then(|| name_some(&names));
        let skills = session.skills().usable().map(|skill| skill.name.clone());
        let servers = session.mcp().all.iter().map(|server| server.definition.name.clone());
        let rows = [
            ("version", Some(env!("CARGO_PKG_VERSION").to_owned())),
            (
                "project",
                Some(format!("{}{}{trust}", project.root.display(), branch.unwrap_or_default())),
            ),
            ("conversation", conversation),
            ("model", model.or(Some("none; /login sets one up".into()))),
            ("key", key.map(|key| format!("from {}", key.source))),
            ("mode", Some(self.handle.mode().name().to_owned())),
            ("sandbox", Some(status.sandbox.clone())),
            ("context", context),
            ("cost", status.cost().map(|cost| format!("${cost:.4}"))),
            ("tests", tests),
            ("instructions", listed(Instructions::load(session, iter::empty()).paths)),
            ("skills", listed(skills.collect())),
            ("MCP servers", listed(servers.collect())),
        ];
        let lines = rows.into_iter().filter_map(|(what, it)| Some(format!("{what:<14}{}\n", it?)));
        self.report.show(Shown::Text(session.redactor.redact(&lines.collect::<String>()).into()));
    }
}
