//! Light mode's tools and pack. Its prompt is in `prompts/system.md`.

use crate::config::Project;
use crate::provider::ToolSpec;
use crate::tools::Gate;

const FIRST_REQUEST_TOKENS: u64 = 3000;

/// `search` and `run_command` can stand in for these. What the user turned on stays.
const SPARE_TOOLS: &[&str] = &[
    "code_graph",
    "command_status",
    "git_diff",
    "git_status",
    "list_files",
    "remember",
    "semantic_search",
];

/// A small model fills in whatever it is shown.
const SPARE_ARGUMENTS: &[(&str, &[&str])] = &[
    ("edit_file", &["edits", "replace_all"]),
    ("run_command", &["background", "timeout"]),
    ("search", &["glob", "limit"]),
];

/// The tools that a model is told of.
pub fn tools(gate: &Gate, is_light: bool) -> Vec<ToolSpec> {
    let mut tools = gate.offered();
    if !is_light {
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
