//! Builds the first request, with the code that the task is about already in it.

use std::sync::Arc;

use serde_json::json;

use super::Job;
use super::light::ToolSet;
use super::profile::Profile;
use super::selection::{Selection, Stage, rank};
use super::{ContextFile, Event, Instructions, light, surroundings};
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::provider::{self, Model, ToolSpec, estimate_tokens};
use crate::tools::{Gate, off_thread};
use crate::verify::work::Item;

const CODE_HEADING: &str = prompt!(context::code);

pub struct Opening {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// The first message, its most stable block first: instructions, surroundings, code, task.
    pub blocks: Vec<String>,
    pub files: Vec<ContextFile>,
    pub instructions: Vec<String>,
    pub instruction_text: String,
    surroundings: String,
    /// An estimate for the whole request, instruction files aside.
    pub tokens: u64,
}

impl Opening {
    /// `evidence` is a paragraph about the tests and then their failures, which steer the ranking
    /// if the task gives no symptom of its own. There is no `job` in a preview.
    pub async fn build(
        gate: &Arc<Gate>,
        job: Option<&Job>,
        task: &str,
        evidence: &str,
    ) -> Result<Self, Problem> {
        let model = job.map(|job| &*job.model);
        Self::assemble(gate, model, job, Stage::First, |usual| usual, task, evidence).await
    }

    pub async fn for_follow_up(job: &Job, evidence: &str) -> Result<Self, Problem> {
        let model = Some(&*job.model);
        Self::assemble(&job.gate, model, None, Stage::FollowUp, |it| it, &job.task, evidence).await
    }

    /// `system` makes the role's system prompt, given the usual one. A role is told what its task
    /// is about, so no request is spent on choosing files.
    pub async fn for_role(
        gate: &Arc<Gate>,
        model: &dyn Model,
        system: impl FnOnce(String) -> String,
        task: &str,
    ) -> Result<Self, Problem> {
        Self::assemble(gate, Some(model), None, Stage::First, system, task, "").await
    }

    async fn assemble(
        gate: &Arc<Gate>,
        model: Option<&dyn Model>,
        chooser: Option<&Job>,
        stage: Stage,
        system: impl FnOnce(String) -> String,
        task: &str,
        evidence: &str,
    ) -> Result<Self, Problem> {
        let session = gate.session();
        let settings = &session.project.settings.model;
        let provider = model.map(|model| model.info().provider.as_str());
        let provider = provider.or_else(|| Some(provider::intended(settings)?.name));
        let set = model.map_or_else(|| ToolSet::expected(settings), |it| ToolSet::of(it.info()));
        let is_light = set == ToolSet::Light;
        let profile = Profile::of(provider.unwrap_or_default(), set, settings);
        let tools = light::tools(gate, set);
        let request = session.redactor.redact(format!("{task}\n\n{evidence}").trim()).into_owned();
        let ([before, after], system) = (profile.around_code(&request), system(profile.system));
        let briefing = Item::bound(&session.project)?.map(|item| item.briefing()).transpose()?;
        let briefing = session.redactor.redact(&briefing.unwrap_or_default()).into_owned();

        let query = format!("{task}\n\n{}", steering_part(evidence));
        let query = session.redactor.redact(query.trim()).into_owned();
        let describing = (session.clone(), task.to_owned());
        let describe = off_thread(move || {
            let (session, task) = describing;
            let is_new = stage != Stage::FollowUp;
            Ok(is_new.then(|| surroundings::describe(&session, &task, is_light)))
        });
        let (ranked, described) = tokio::join!(rank(session, &query), describe);
        let ranked = ranked?;
        let changes = ranked.changed().filter(|_| stage != Stage::FollowUp && !is_light);
        let lines: Vec<String> =
            described?.into_iter().chain(changes.and_then(surroundings::changes)).collect();
        let surroundings = session.redactor.redact(&lines.join("\n")).into_owned();

        let schemas = json!(tools).to_string();
        let fixed = [&system, &briefing, &schemas, &surroundings, CODE_HEADING, &before, &after];
        let fixed: u64 = fixed.into_iter().map(estimate_tokens).sum();
        let limit = light::first_request_tokens(&session.project, is_light);
        let window = model.and_then(|model| model.info().window);
        let room = window.map_or(limit, |window| limit.min(window / 2)).saturating_sub(fixed);
        let Selection { pack, notes } =
            ranked.select(session, chooser, stage, &query, room).await?;
        session.saw(&pack);
        let instructions =
            Instructions::load(session, pack.files.iter().map(|it| it.path.as_str()));
        let code = (!pack.text.is_empty())
            .then(|| format!("{CODE_HEADING}\n\n{}", session.redactor.redact(&pack.text)));
        let code = code.or((!session.project.settings.context.auto_context)
            .then(|| prompt!(context::no_code).into()));
        let blocks = [
            instructions.text.clone(),
            surroundings.clone(),
            notes.clone(),
            before,
            code.unwrap_or_default(),
            briefing,
            after,
        ];
        let describe =
            |file: crate::index::PackedFile| ContextFile { path: file.path, reasons: file.reasons };
        Ok(Self {
            system,
            tools,
            blocks: blocks.into_iter().filter(|block| !block.is_empty()).collect(),
            tokens: fixed + estimate_tokens(&notes) + estimate_tokens(&pack.text),
            files: pack.files.into_iter().map(describe).collect(),
            instructions: instructions.paths,
            instruction_text: instructions.text,
            surroundings,
        })
    }

    /// What outlasts a compaction.
    pub fn lasting_text(&self) -> String {
        let gap = if self.surroundings.is_empty() { "" } else { "\n\n" };
        [&self.surroundings, gap, &self.instruction_text].concat()
    }

    /// Leaves out what a conversation under way already holds.
    pub fn follow_up(&mut self, new: Instructions) {
        self.blocks.retain(|block| *block != self.instruction_text);
        if !new.text.is_empty() {
            self.blocks.insert(0, new.text);
        }
        self.instructions = new.paths;
    }

    pub fn event(&self) -> Event {
        Event::Context {
            files: self.files.clone(),
            instructions: self.instructions.clone(),
            tokens: self.tokens,
        }
    }
}

/// The failures that are the task's own. Those that were there anyway would only mislead.
fn steering_part(evidence: &str) -> String {
    let failures = evidence.split_once("\n\n").map_or("", |(_, failures)| failures);
    let old = prompt!(test_loop::old_failures, lines = "");
    let own = failures.split(old.trim_end()).next().unwrap_or_default();
    own.replace(prompt!(test_loop::ask_for_a_test), "")
}
