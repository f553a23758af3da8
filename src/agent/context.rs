//! Builds the first request, with the code that the task is about already in it.

use std::sync::Arc;

use serde_json::json;

use super::profile::Profile;
use super::selection::{Selection, select};
use super::{ContextFile, Event, Instructions, light};
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::provider::{self, Model, ToolSpec, Usage, estimate_tokens};
use crate::tools::Gate;
use crate::verify::work::Item;

const CODE_HEADING: &str = prompt!(context::code);

pub struct Opening {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// The first message, its most stable block first: instructions, code, task.
    pub blocks: Vec<String>,
    pub files: Vec<ContextFile>,
    pub instructions: Vec<String>,
    pub instruction_text: String,
    /// Whether the model had already been shown the best file, as it is now.
    is_known: bool,
    /// An estimate for the whole request, instruction files aside.
    pub tokens: u64,
    /// What it took to let the model help choose the files.
    pub usage: Option<Usage>,
}

impl Opening {
    /// `evidence` is a paragraph about the tests and then their failures, which steer the ranking.
    /// There is no `model` in a preview.
    pub async fn build(
        gate: &Arc<Gate>,
        model: Option<&dyn Model>,
        task: &str,
        evidence: &str,
    ) -> Result<Self, Problem> {
        Self::assemble(gate, model, model, |usual| usual, task, evidence).await
    }

    /// `system` makes the role's system prompt, given the usual one. A role is told what its task
    /// is about, so no request is spent on choosing files.
    pub async fn for_role(
        gate: &Arc<Gate>,
        model: &dyn Model,
        system: impl FnOnce(String) -> String,
        task: &str,
    ) -> Result<Self, Problem> {
        Self::assemble(gate, Some(model), None, system, task, "").await
    }

    async fn assemble(
        gate: &Arc<Gate>,
        model: Option<&dyn Model>,
        chooser: Option<&dyn Model>,
        system: impl FnOnce(String) -> String,
        task: &str,
        evidence: &str,
    ) -> Result<Self, Problem> {
        let session = gate.session();
        let settings = &session.project.settings.model;
        let provider = model.map(|model| model.info().provider.as_str());
        let provider = provider.or_else(|| Some(provider::intended(settings)?.name));
        let is_light =
            model.map_or_else(|| provider::expects_light(settings), |model| model.info().is_light);
        let profile = Profile::of(provider.unwrap_or_default(), is_light, settings);
        let tools = light::tools(gate, is_light);
        let request = session.redactor.redact(format!("{task}\n\n{evidence}").trim()).into_owned();
        let ([before, after], system) = (profile.around_code(&request), system(profile.system));
        let briefing = Item::bound(&session.project)?.map(|item| item.briefing()).transpose()?;
        let briefing = session.redactor.redact(&briefing.unwrap_or_default()).into_owned();
        let fixed = [&system, &briefing, &json!(tools).to_string(), CODE_HEADING, &before, &after];
        let fixed: u64 = fixed.into_iter().map(estimate_tokens).sum();
        let limit = light::first_request_tokens(&session.project, is_light);
        let window = model.and_then(|model| model.info().window);
        let room = window.map_or(limit, |window| limit.min(window / 2)).saturating_sub(fixed);

        let failures = evidence.split_once("\n\n").map_or("", |(_, failures)| failures);
        let query = session.redactor.redact(format!("{task}\n\n{failures}").trim()).into_owned();
        let Selection { pack, notes, usage } = select(session, chooser, &query, room).await?;
        let path = |file: &crate::index::PackedFile| session.project.root.join(&file.path);
        let is_known =
            pack.files.first().is_some_and(|best| session.seen().knows(&path(best), best.hash));
        if !is_known {
            session.saw(&pack);
        }
        let instructions =
            Instructions::load(session, pack.files.iter().map(|it| it.path.as_str()));
        let code = (!pack.text.is_empty())
            .then(|| format!("{CODE_HEADING}\n\n{}", session.redactor.redact(&pack.text)));
        let code = code.or((!session.project.settings.context.auto_context)
            .then(|| prompt!(context::no_code).into()));
        let blocks = [
            instructions.text.clone(),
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
            is_known,
            usage,
        })
    }

    /// Leaves out what a conversation under way already holds.
    pub fn follow_up(&mut self, new: Instructions) {
        if self.is_known {
            self.blocks.retain(|block| !block.starts_with(CODE_HEADING));
            self.files.clear();
        }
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
