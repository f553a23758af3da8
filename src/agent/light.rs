//! The tools that each kind of model gets, and light mode's pack. Its prompt is in `prompts/system.md`.

use crate::config::{ModelSettings, Project};
use crate::provider::{self, ModelInfo, ToolSpec};
use crate::tools::Gate;

const FIRST_REQUEST_TOKENS: u64 = 3000;

/// `search` and `run_command` can stand in for these. What the user turned on stays.
const SPARE_TOOLS: &[&str] = &[
    "ask_user",
    "code_graph",
    "command_status",
    "git_diff",
    "git_status",
    "list_files",
    "remember",
    "semantic_search",
    "todo",
];

/// A small model fills in whatever it is shown.
const SPARE_ARGUMENTS: &[(&str, &[&str])] = &[
    ("edit_file", &["edits", "replace_all"]),
    ("run_command", &["background", "timeout"]),
    ("search", &["context", "glob", "limit"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolSet {
    Usual,
    /// For the models that were trained on `apply_patch`.
    WithPatches,
    Light,
}

impl ToolSet {
    pub fn of(model: &ModelInfo) -> Self {
        Self::for_model(&model.model, model.is_light)
    }

    /// As far as that is known without connecting.
    pub fn expected(settings: &ModelSettings) -> Self {
        let default = || provider::intended(settings)?.default_model;
        let model = settings.model.as_deref().or_else(default).unwrap_or_default();
        Self::for_model(model, provider::expects_light(settings))
    }

    fn for_model(model: &str, is_light: bool) -> Self {
        let name = model.rsplit('/').next().unwrap_or(model);
        let version = name.strip_prefix("gpt-").and_then(|rest| rest.split(['-', 'o']).next());
        // Azure spells 3.5 as 35.
        let is_recent =
            version.and_then(|it| it.parse().ok()).is_some_and(|it| (4.1..35.0_f64).contains(&it));
        if is_light {
            Self::Light
        } else if is_recent || name.contains("codex") || name.starts_with("gpt-oss") {
            Self::WithPatches
        } else {
            Self::Usual
        }
    }
}

/// The tools that a model is told of.
pub fn tools(gate: &Gate, set: ToolSet) -> Vec<ToolSpec> {
    let mut tools = gate.offered();
    if set == ToolSet::WithPatches && tools.iter().any(|tool| tool.name == "edit_file") {
        let patch = crate::tools::patch_spec();
        let is_earlier = |it: &ToolSpec| gate.is_built_in(&it.name) && it.name < patch.name;
        tools.insert(tools.partition_point(is_earlier), patch);
    }
    if set != ToolSet::Light {
        return tools;
    }
    tools.retain(|tool| !SPARE_TOOLS.contains(&tool.name.as_str()));
    for tool in &mut tools {
        let Some((_, spare)) = SPARE_ARGUMENTS.iter().find(|it| it.0 == tool.name) else {
            continue;
        };
        if let Some(arguments) = tool.schema["properties"].as_object_mut() {
            arguments.retain(|name, _| !spare.contains(&name.as_str()));
        }
        let is_stale =
            |sentence: &&str| spare.iter().any(|it| sentence.contains(&format!("`{it}`")));
        let kept = tool.description.split_inclusive(". ").filter(|it| !is_stale(it));
        tool.description = kept.collect::<String>().trim_end().to_owned();
    }
    tools
}

pub fn first_request_tokens(project: &Project, is_light: bool) -> u64 {
    match is_light && !project.is_set("first_request_tokens") {
        true => FIRST_REQUEST_TOKENS,
        false => project.settings.run.first_request_tokens.get(),
    }
}
