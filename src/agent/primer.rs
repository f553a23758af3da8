//! Drafts a project's instruction file from what the index knows.

use std::collections::BTreeMap;
use std::path::Path;

use crate::config::Project;
use crate::index::{Index, Kind, Language, Role};
use crate::platform::text::Cut;
use crate::prompts::prompt;
use crate::provider::{Message, Model, Progress, ProviderError, Request};
use crate::verify::TestCommand;

const MOST_FOLDERS: usize = 12;
const FILES_SAMPLED: usize = 6;
const NAMES_PER_FOLDER: usize = 6;
const README_BYTES: usize = 6000;

pub fn draft(project: &Project, index: &Index) -> String {
    let name = project.root.file_name().unwrap_or_default().to_string_lossy();
    let mut sections = vec![format!("# {name}")];
    let readme = readme(index).replace("\r\n", "\n");
    let is_prose = |paragraph: &&str| {
        paragraph.trim_start().starts_with(char::is_alphabetic) && !paragraph.contains("\n==")
    };
    sections
        .extend(readme.split("\n\n").find(is_prose).map(|paragraph| paragraph.trim().to_owned()));

    let mut languages: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut folders: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for path in index.paths().filter(|path| Role::of(path) != Role::Foreign) {
        let Some(language) = Language::of_path(Path::new(path)) else { continue };
        languages.entry(format!("{language:?}")).or_default().push(path);
        let parts: Vec<&str> = path.split('/').collect();
        folders.entry(parts[..(parts.len() - 1).min(2)].join("/")).or_default().push(path);
    }
    let count =
        |(language, files): (String, Vec<&str>)| format!("{language} ({} files)", files.len());
    let languages: Vec<String> = largest(languages, 5).into_iter().map(count).collect();
    if !languages.is_empty() {
        sections.push(format!("## Languages\n\n{}", languages.join(", ")));
        let mut folders = largest(folders, MOST_FOLDERS);
        folders.sort();
        let lines: Vec<String> =
            folders.iter().map(|(folder, files)| describe(index, folder, files)).collect();
        sections.push(format!("## Layout\n\n{}", lines.join("\n")));
    }
    if let Ok(command) = TestCommand::find(project, "") {
        let lint =
            project.settings.run.lint_command.iter().map(|lint| format!("\n- Lint: `{lint}`"));
        sections.push(format!(
            "## Commands\n\n- Test: `{}`{}",
            command.line(),
            lint.collect::<String>()
        ));
    }
    sections.join("\n\n") + "\n"
}

pub fn readme(index: &Index) -> String {
    let path = index.paths().find(|path| path.to_lowercase().starts_with("readme"));
    let text = path.and_then(|path| index.text(path)).unwrap_or_default();
    text.first_bytes(README_BYTES).to_owned()
}

/// `material` is the draft and the README. `None` when the reply is of no use.
pub async fn polish(
    model: &dyn Model,
    material: String,
    notice: fn(&str),
) -> Result<Option<String>, ProviderError> {
    let messages = [Message::User(vec![material])];
    let progress = |progress: Progress| progress.remark().iter().for_each(|text| notice(text));
    let reply = model
        .reply(
            Request {
                system: prompt!(context::polish_instructions),
                tools: &[],
                messages: &messages,
            },
            &progress,
        )
        .await?;
    let text = reply.text.trim();
    let fenced =
        text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    let text = fenced.map_or(text, |(_, inner)| inner.trim());
    Ok((!text.is_empty()).then(|| format!("{text}\n")))
}

fn largest(groups: BTreeMap<String, Vec<&str>>, count: usize) -> Vec<(String, Vec<&str>)> {
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));
    groups.truncate(count);
    groups
}

/// A folder, with the definitions in it that the rest of the project mentions most.
fn describe(index: &Index, folder: &str, files: &[&str]) -> String {
    let sampled = files.iter().filter(|path| Role::of(path) == Role::Source).take(FILES_SAMPLED);
    let definitions =
        sampled.filter_map(|path| index.facts(path)).flat_map(|facts| facts.definitions);
    let public = definitions.filter(|it| {
        it.parent.is_none() && matches!(it.kind, Kind::Class | Kind::Interface | Kind::Function)
    });
    let mut names: Vec<String> =
        public.map(|it| it.name).filter(|name| !name.starts_with('_')).collect();
    names.sort_by_cached_key(|name| {
        (std::cmp::Reverse(index.files_mentioning(name).len()), name.clone())
    });
    names.dedup();
    let names: Vec<String> =
        names.iter().take(NAMES_PER_FOLDER).map(|name| format!("`{name}`")).collect();
    let names = if names.is_empty() { String::new() } else { format!(": {}", names.join(", ")) };
    format!("- `{}/` ({} files){names}", if folder.is_empty() { "." } else { folder }, files.len())
}
