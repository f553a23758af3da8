//! The commands that are about the conversation itself.

use std::fmt::Write;
use std::sync::Arc;

use super::{Chat, Choice, Shown, Status, Update};
use crate::agent::{ContextUse, Conversations, OpenConversation, Stored};
use crate::platform::problem::Problem;
use crate::platform::time;
use crate::prompts::prompt;
use crate::provider::Model;
use crate::tools::off_thread;
use crate::undo::{Conflict, Reverted, Target};
use crate::workspace::rel_path::name_some;

/// How much of a resumed conversation is shown again.
const REPLAYED_RECORDS: usize = 120;
const LISTED: usize = 20;

impl Chat {
    pub(super) fn conversation_id(&self) -> Option<String> {
        let stored = self.stored.as_ref().map(|stored| stored.heading.id.as_str());
        stored.or(self.runner.conversation.id()).map(str::to_owned)
    }

    /// For a front end that names the conversation before there is one.
    pub fn store_as(&mut self, id: String) {
        self.runner.conversation = OpenConversation::named(id);
    }

    /// Opens the conversation that is to be gone on with, if any, and returns the chat's model.
    pub(super) async fn take_up_conversation(&mut self) -> Result<Arc<dyn Model>, Problem> {
        let model = self.model().await?;
        if let Some(stored) = self.stored.take() {
            let id = stored.heading.id.clone();
            match OpenConversation::resumed(stored, self.session()) {
                Ok(resumed) => self.runner.conversation = resumed,
                Err(problem) => {
                    // One that is in use stays the conversation to go on with, until /clear.
                    self.stored = Conversations::of(self.project()).open(&id).ok();
                    return Err(problem);
                }
            }
        }
        Ok(model)
    }

    pub(super) fn clear(&mut self) {
        self.forget();
        self.report.send(Update::Switched(Vec::new()));
        self.report.note("A new conversation. /resume goes back to an earlier one.");
    }

    fn forget(&mut self) {
        self.counted.extend(self.runner.conversation.id().map(str::to_owned));
        self.runner.conversation = OpenConversation::default();
        self.stored = None;
        self.notes.clear();
        self.images.clear();
        self.pinned.clear();
        self.session().seen().forget();
        self.report.update(|status| {
            (status.context, status.files, status.earlier_cost) = Default::default();
        });
    }

    pub(super) fn go_on_with(&mut self, stored: Stored) {
        self.forget();
        // What this chat spent on it is counted already.
        if !self.counted.contains(&stored.heading.id) {
            self.report.update(|status| status.earlier_cost = stored.conversation.spent().cost);
        }
        let records = stored.conversation.records();
        let shown = &records[records.len().saturating_sub(REPLAYED_RECORDS)..];
        self.report.send(Update::Switched(shown.to_vec()));
        let id = &stored.heading.id;
        self.report.note(match shown.len() < records.len() {
            true => format!("Resumed {id}; `snapcontext history export {id}` shows all of it."),
            false => format!("Resumed {}.", stored.heading.handle()),
        });
        self.stored = Some(stored);
    }

    pub(super) async fn resume(&mut self, id: &str) -> Result<(), Problem> {
        if id.is_empty() {
            let choices = self.earlier()?;
            self.report.send(Update::Choose { title: "Resume a conversation".into(), choices });
            return Ok(());
        }
        self.go_on_with(Conversations::of(self.project()).open(id)?);
        self.measure().await
    }

    pub(super) fn history(&self) -> Result<(), Problem> {
        let line = |it: Choice| format!("{}  {}\n", it.detail, it.label);
        self.report.show(Shown::Text(self.earlier()?.into_iter().take(LISTED).map(line).collect()));
        Ok(())
    }

    fn earlier(&self) -> Result<Vec<Choice>, Problem> {
        let headings = Conversations::of(self.project()).list();
        if headings.is_empty() {
            return Err(Problem::failed("this project has no stored conversation"));
        }
        let choices = headings.into_iter().map(|it| {
            let detail = format!("{}  {}", time::local_of(&it.time), it.id);
            Choice::new(it.label(), detail, format!("/resume {}", it.id))
        });
        Ok(choices.collect())
    }

    pub(super) fn save(&self) {
        self.report.note(match self.conversation_id() {
            Some(id) => format!("Stored as {id}; `snapcontext history export {id}` prints it."),
            None => "A conversation is stored as it happens, from its first message.".into(),
        });
    }

    /// Takes back the last turn's files, its messages, or both. A conflict changes neither.
    pub(super) async fn undo(&mut self, what: &str) -> Result<(), Problem> {
        let (files, messages) = match what {
            "" | "both" => (true, true),
            "files" => (true, false),
            "conversation" => (false, true),
            _ => return Err(Problem::usage("/undo takes `files`, `conversation` or nothing")),
        };
        self.take_up_conversation().await?;
        let run = self.runner.conversation.records().last_run().map(str::to_owned);
        let run = run.ok_or(Problem::failed("there is nothing to undo in this conversation"))?;
        let reverted = if files { self.revert(vec![run]).await? } else { None };
        if messages {
            let session = self.session().clone();
            self.runner.conversation.rewind_turns(1, &session);
            self.session().seen().forget();
            self.report.note("The last turn is out of the conversation.");
        }
        let Some(reverted) = reverted else {
            self.report.note(if files {
                "No file was left to restore."
            } else {
                "The files stay."
            });
            return self.measure().await;
        };
        self.tell_of_revert(reverted);
        self.measure().await
    }

    pub(super) fn tell_of_revert(&mut self, Reverted { step, .. }: Reverted) {
        let paths: Vec<String> = step.changes.into_iter().map(|change| change.path).collect();
        self.notes.push(prompt!(chat::undone, paths = paths.join(", ")));
        let (paths, id) = (name_some(&paths), step.id);
        // From outside, as with --worktree, that number is another project's step.
        let root = &self.project().root;
        let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
        let place = (!here.starts_with(root)).then(|| format!(", in {}", root.display()));
        let place = place.unwrap_or_default();
        self.report.note(format!("Restored {paths}. To redo{place}: snapcontext revert {id}"));
        step.notices.into_iter().for_each(|notice| self.report.show(Shown::Warning(notice)));
    }

    pub(super) async fn revert(&self, runs: Vec<String>) -> Result<Option<Reverted>, Problem> {
        let session = self.session().clone();
        let revert = move || -> anyhow::Result<Option<Reverted>> {
            let log = session.turn.recorder.log()?.into_iter();
            let open = log.filter(|it| runs.contains(&it.heading.run) && it.reverted_by.is_none());
            let steps: Vec<u64> = open.map(|entry| entry.step.id).collect();
            if steps.is_empty() {
                return Ok(None);
            }
            let mut reverted = session.turn.recorder.revert(&Target::Steps(steps))?;
            match session.turn.recorder.commit_revert(&reverted, (&session.project).into()) {
                Ok(committed) => reverted.step.notices.extend(committed.notices),
                Err(error) => reverted.step.notices.push(format!("not committed: {error:#}")),
            }
            Ok(Some(reverted))
        };
        off_thread(move || Ok(revert())).await?.map_err(|error| match error.is::<Conflict>() {
            true => Problem::from(error).hint("`/undo conversation` leaves the files alone"),
            false => error.into(),
        })
    }

    pub(super) async fn compact(&mut self, focus: &str) -> Result<(), Problem> {
        let spent = self.report.status().spent;
        let model = self.take_up_conversation().await?;
        let compacting = self.runner.with_agent(model, async |agent| {
            let before = agent.messages().to_vec();
            let outcome = agent.compact(focus).await;
            (outcome, agent.messages() != before, agent.job.budget.spent())
        });
        let (outcome, is_compacted, cost) = compacting.await;
        self.report.update(|status| {
            status.spent = spent;
            status.spent.add(cost);
        });
        if outcome.is_ok() && !is_compacted {
            self.report.note("There is nothing to compact yet.");
        }
        outcome?;
        self.measure().await
    }

    /// Brings the meter up to date with the next request.
    pub(super) async fn measure(&mut self) -> Result<(), Problem> {
        let used = self.context_use().await?;
        self.report.update(|status| status.context = Some(used));
        Ok(())
    }

    pub(super) async fn context_use(&mut self) -> Result<ContextUse, Problem> {
        let model = self.take_up_conversation().await?;
        Ok(self.runner.with_agent(model, async |agent| agent.context_use()).await)
    }

    pub(super) async fn context(&mut self) -> Result<(), Problem> {
        self.measure().await?;
        let Status { context, files, .. } = self.report.status();
        let used = context.unwrap_or_default();
        let window = used.window.map_or("an unknown window".into(), |window| window.to_string());
        let mut text = format!(
            "The next request: about {} tokens of {window}\n  system prompt {:>8}\n  tools         {:>8}\n  conversation  {:>8}\n",
            used.total(),
            used.system,
            used.tools,
            used.history
        );
        text += if files.is_empty() { "No file is in context yet.\n" } else { "Files:\n" };
        for file in files {
            let _ = writeln!(text, "  {}: {}", file.path, file.reasons.join("; "));
        }
        self.report.show(Shown::Text(text));
        Ok(())
    }

    pub(super) fn cost(&self) {
        let Status { spent, earlier_cost, .. } = self.report.status();
        let earlier = earlier_cost.map(|cost| format!(", after ${cost:.4} before this chat"));
        let earlier = earlier.unwrap_or_default();
        let (requests, usage) = (spent.requests, spent.usage);
        let about = if usage.estimated { "about " } else { "" };
        let cost = match spent.cost {
            Some(cost) => format!("${cost:.4}"),
            None if requests == 0 => "$0".into(),
            None => "cost unknown: add the model to `prices` in config.json".into(),
        };
        self.report.show(Shown::Text(format!(
            "{requests} request(s), {about}{} tokens in ({} cached), {} out\n{cost}{earlier}",
            usage.input, usage.cached, usage.output
        )));
    }
}
