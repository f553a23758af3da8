//! Edit tasks. Each is a working project with some text broken, so its solution is known.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toml_edit::{DocumentMut, Item, Table};

use crate::config::{nearest, read_text};
use crate::platform::problem::Problem;

macro_rules! built_in {
    ($($language:literal),*) => {
        &[$((
            $language,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/benchmarks/tasks/", $language, ".toml")),
        )),*]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in!("python", "javascript", "go", "rust", "c");

/// Texts by their path.
pub(super) type Files = BTreeMap<String, String>;

pub struct Suite {
    pub tasks: Vec<Task>,
}

pub struct Task {
    pub id: String,
    /// The name of its file of tasks.
    pub language: String,
    pub prompt: String,
    pub(super) project: Arc<Sample>,
    pub(super) edits: Vec<Breakage>,
    /// The tree that the agent is given.
    pub(super) start: Files,
}

/// A project whose tests pass.
pub(super) struct Sample {
    pub test: String,
    pub files: Files,
}

pub(super) struct Breakage {
    pub path: String,
    pub broken: String,
    /// It occurs once in the working file.
    pub fixed: String,
}

impl Suite {
    /// The tasks of these files, or with none the built-in ones.
    pub fn load(files: &[PathBuf]) -> Result<Self, Problem> {
        let mut suite = Self { tasks: Vec::new() };
        for (language, text) in BUILT_IN.iter().filter(|_| files.is_empty()) {
            suite.add(language, text).map_err(Problem::failed)?;
        }
        for file in files {
            let bad = |why: String| {
                Problem::usage(format!("{}: {why}", file.display()))
                    .hint("docs/bench.md describes a file of tasks")
            };
            let text = read_text(file)?.ok_or_else(|| bad("there is no such file".into()))?;
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            suite.add(&name, &text.replace("\r\n", "\n")).map_err(bad)?;
        }
        Ok(suite)
    }

    /// Keeps the tasks that have one of these ids or languages; with no names, all.
    pub fn keep(&mut self, names: &[String]) -> Result<(), Problem> {
        let known = || self.tasks.iter().flat_map(|task| [task.id.as_str(), &task.language]);
        if let Some(unknown) = names.iter().find(|name| known().all(|it| it != *name)) {
            let hint = match nearest(unknown, known()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "`snapcontext bench list` shows them".into(),
            };
            return Err(
                Problem::usage(format!("no task or language is called {unknown:?}")).hint(hint)
            );
        }
        self.tasks.retain(|it| {
            names.is_empty() || names.contains(&it.id) || names.contains(&it.language)
        });
        Ok(())
    }

    fn add(&mut self, language: &str, text: &str) -> Result<(), String> {
        let document = text.parse::<DocumentMut>().map_err(|error| error.to_string())?;
        let mut projects = BTreeMap::new();
        for project in tables(document.get("project")) {
            let name = string(project, "name").map_err(|why| format!("a project {why}"))?;
            let sample = sample(project).map_err(|why| format!("the project {name} {why}"))?;
            projects.insert(name, Arc::new(sample));
        }
        document.get("task").and_then(Item::as_array_of_tables).ok_or("it has no [[task]]")?;
        for table in tables(document.get("task")) {
            let id = string(table, "id").map_err(|why| format!("a task {why}"))?;
            if self.tasks.iter().any(|task| task.id == id) {
                return Err(format!("two tasks are called {id}"));
            }
            let task = task(&id, language, table, &projects);
            self.tasks.push(task.map_err(|why| format!("the task {id} {why}"))?);
        }
        Ok(())
    }
}

fn tables(item: Option<&Item>) -> impl Iterator<Item = &Table> {
    item.and_then(Item::as_array_of_tables).into_iter().flatten()
}

fn string(table: &Table, key: &str) -> Result<String, String> {
    let text = table.get(key).and_then(Item::as_str);
    text.map(str::to_owned).ok_or_else(|| format!("has no text for `{key}`"))
}

fn sample(table: &Table) -> Result<Sample, String> {
    let listed =
        table.get("files").and_then(Item::as_table_like).ok_or("has no table of `files`")?;
    let mut files = Files::new();
    for (path, content) in listed.iter() {
        let is_plain =
            |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        if path.is_empty() || !Path::new(path).components().all(is_plain) {
            return Err(format!("has a file outside it: {path:?}"));
        }
        let content = content.as_str();
        let content = content.ok_or_else(|| format!("has no text for {path:?}; quote its name"))?;
        files.insert(path.to_owned(), content.to_owned());
    }
    Ok(Sample { test: string(table, "test")?, files })
}

fn task(
    id: &str,
    language: &str,
    table: &Table,
    projects: &BTreeMap<String, Arc<Sample>>,
) -> Result<Task, String> {
    let name = string(table, "project")?;
    let project = projects.get(&name).ok_or_else(|| format!("names no known project: {name}"))?;
    let (mut start, mut edits) = (project.files.clone(), Vec::new());
    for edit in tables(table.get("edit")) {
        let (path, fixed) = (string(edit, "path")?, string(edit, "fixed")?);
        let broken = string(edit, "broken")?;
        let is_once =
            |text: &str| text.find(&fixed).is_some_and(|at| text.rfind(&fixed) == Some(at));
        let text = start.get_mut(&path).ok_or_else(|| format!("edits no known file: {path}"))?;
        if !is_once(text) || !is_once(&project.files[&path]) || broken == fixed {
            return Err(format!(
                "needs a `fixed` that occurs once in {path}, and another `broken`"
            ));
        }
        *text = text.replacen(&fixed, &broken, 1);
        edits.push(Breakage { path, broken, fixed });
    }
    if edits.is_empty() {
        return Err("has no [[task.edit]]".into());
    }
    let (id, language, prompt) = (id.into(), language.into(), string(table, "prompt")?);
    Ok(Task { id, language, prompt, project: project.clone(), edits, start })
}
