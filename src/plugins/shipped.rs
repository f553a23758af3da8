//! The plugins that are built in: those in `examples/`, and the start of a new one.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::bundle::Bundle;
use super::manifest::check_name;
use super::{Record, Shelf};
use crate::platform::problem::Problem;

macro_rules! example {
    ($name:literal: $($file:literal)*) => {
        ($name, &[$(($file, include_str!(concat!("examples/", $name, "/", $file)))),*])
    };
}

/// The manifest comes first.
const EXAMPLES: [(&str, &[(&str, &str)]); 2] = [
    example!("format-on-edit": "plugin.json" "format_file.py"),
    example!("todos": "plugin.json" "list_todos.py" "commands/todos.md" "skills/clear-todos/SKILL.md"),
];

pub(super) fn manifests() -> impl Iterator<Item = Value> {
    EXAMPLES.iter().filter_map(|(_, files)| serde_json::from_str(files[0].1).ok())
}

pub(super) fn example(name: &str) -> Option<Result<Bundle>> {
    EXAMPLES.iter().find(|it| it.0 == name).map(|(_, files)| bundle(files))
}

fn bundle(files: &[(&str, &str)]) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    files.iter().try_for_each(|(name, text)| bundle.add(name, &mut text.as_bytes(), false))?;
    Ok(bundle)
}

/// Installs a plugin with one working tool, for its author to edit in place.
pub fn scaffold(shelf: &Shelf, name: &str) -> Result<PathBuf> {
    check_name(name).map_err(Problem::usage)?;
    let manifest = json!({
        "name": name,
        "version": "0.1.0",
        "description": "Say here what the plugin is for",
        "tools": [{
            "name": format!("{:.52}_count_lines", name.replace('-', "_")),
            "description": "Count the lines of a file.",
            "script": "count_lines.py",
            "parameters": {"path": "string"},
            "requires_permission": false,
        }],
    });
    let files = [
        ("plugin.json", &*format!("{manifest:#}\n")),
        ("count_lines.py", include_str!("count_lines.py")),
    ];
    shelf.install(shelf.stage(&bundle(&files)?, Record::default(), String::new())?, None)
}
