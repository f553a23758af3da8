//! Every tool of the brain, and which of them a client is shown.

use serde_json::{Value, json};

use super::call::Call;
use super::fields::{self, Detail, Field};
use super::{Role, tools};
use crate::config::nearest;
use crate::platform::text::Cut;
use crate::prompts;

const PREFIX: &str = "snipara_";
const CORE: &str = "context_query ask search read get_chunk stats help recall remember_if_novel \
    end_of_task_commit inbox_review_queue inbox_review_plan inbox_review_apply prove \
    code_callers code_imports code_neighbors code_shortest_path code_symbol_card code_impact";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Profile {
    /// List 20 tools; the others can still be called
    #[default]
    // A client's entry may set the variable to nothing.
    #[value(alias = "")]
    Core,
    Full,
}

pub type Run = fn(&Call) -> anyhow::Result<Value>;

#[derive(Clone, Copy)]
pub enum Work {
    Own(Run),
    /// The agent's own tool of that name.
    BuiltIn,
    Prove,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub stem: &'static str,
    pub about: &'static str,
    pub fields: &'static [Field],
    pub work: Work,
    pub needs: Role,
    /// Other names of its arguments, each with ours.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Arguments that mean something only to the hosted service, with spaces between them.
    pub hosted: &'static str,
}

pub const fn tool(stem: &'static str, fields: &'static [Field], run: Run) -> Entry {
    Entry { work: Work::Own(run), ..built_in(stem, fields) }
}

/// Its description is the section `stem` of `prompts/brain_tools.md`.
pub const fn built_in(stem: &'static str, fields: &'static [Field]) -> Entry {
    Entry {
        stem,
        about: prompts::find(prompts::brain_tools::SECTIONS, stem),
        fields,
        work: Work::BuiltIn,
        needs: Role::Reader,
        aliases: &[],
        hosted: "",
    }
}

impl Entry {
    pub const fn writing(self) -> Self {
        Self { needs: Role::Writer, ..self }
    }

    pub const fn for_reviewers(self) -> Self {
        Self { needs: Role::Reviewer, ..self }
    }

    pub const fn aliases(self, aliases: &'static [(&'static str, &'static str)]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn hosted(self, hosted: &'static str) -> Self {
        Self { hosted, ..self }
    }

    pub fn name(&self) -> String {
        match self.work {
            Work::Own(_) => format!("{PREFIX}{}", self.stem),
            Work::BuiltIn | Work::Prove => self.stem.into(),
        }
    }

    pub fn is_core(&self) -> bool {
        CORE.split(' ').any(|stem| stem == self.stem)
    }

    /// As in `tools/list`.
    pub fn describe(&self, detail: Detail) -> Value {
        let writes = self.needs > Role::Reader;
        let destroys = writes && !matches!(self.work, Work::Prove);
        json!({
            "name": self.name(),
            "description": self.about,
            "inputSchema": fields::schema(self.fields, detail),
            "annotations": {"readOnlyHint": !writes, "destructiveHint": destroys, "openWorldHint": false},
        })
    }

    pub fn refusal(&self, role: Role) -> String {
        let remedy = match self.needs {
            Role::Reviewer => {
                "a person can run `snapcontext memory review`, or connect as a reviewer"
            }
            _ => "ask for a writer's token",
        };
        let (name, needs, role) = (self.name(), self.needs.name(), role.name());
        format!("refused: {name} needs a {needs}, and this client is a {role}; {remedy}")
    }
}

pub fn entries() -> impl Iterator<Item = &'static Entry> {
    tools::TIERS.iter().flat_map(|(_, groups)| groups.iter().copied().flatten())
}

pub fn listing(profile: Profile) -> Vec<Value> {
    let listed = entries().filter(|entry| profile == Profile::Full || entry.is_core());
    listed.map(|entry| entry.describe(Detail::Brief)).collect()
}

/// With or without the prefix.
pub fn find(name: &str) -> Result<&'static Entry, String> {
    let stem = name.strip_prefix(PREFIX).unwrap_or(name);
    entries().find(|entry| entry.stem == stem).ok_or_else(|| {
        let guess = nearest(stem.trim_start_matches("rlm_"), entries().map(|entry| entry.stem));
        let guess = guess.map(|meant| format!("did you mean `{PREFIX}{meant}`? "));
        let shown = name.first_bytes(128);
        format!(
            "unknown tool `{shown}`; {}snipara_help finds the tools of this local brain",
            guess.unwrap_or_default()
        )
    })
}
