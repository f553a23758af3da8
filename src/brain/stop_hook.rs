//! The hook that makes Claude Code run `snapcontext prove` whenever it is about to stop.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::config::{parse_object, read_text, save_json};
use crate::platform::problem::Problem;
use crate::verify::detect::quote;
use crate::workspace::Workspace;

const FILE: &str = ".claude/settings.json";
const ARGUMENTS: &str = " prove --stop-hook";
/// Claude Code's own default is too short for two runs of a slow suite.
const TIMEOUT_SECONDS: u32 = 1800;

pub struct StopHook {
    pub file: PathBuf,
    /// The settings with the hook, unless they have it already.
    settings: Option<Value>,
}

impl StopHook {
    /// Writes nothing.
    pub fn prepare(root: &Path, program: &str) -> Result<Self> {
        let file = root.join(FILE);
        let unusable = |cause: String| {
            Problem::usage(format!("{} {cause}", file.display())).hint("nothing was written")
        };
        // A repository's link must not lead the write out of the project.
        Workspace::open(root, &[])?.locate(&file).map_err(|error| unusable(error.to_string()))?;
        let mut settings = parse_object(&file, &read_text(&file)?.unwrap_or_default())?;
        let groups = settings.entry("hooks").or_insert(json!({})).as_object_mut();
        let groups = groups.and_then(|it| it.entry("Stop").or_insert(json!([])).as_array_mut());
        let groups = groups.ok_or_else(|| unusable("needs a list at `hooks.Stop`".into()))?;
        if groups.iter().any(|group| group.to_string().contains(ARGUMENTS)) {
            return Ok(Self { file, settings: None });
        }
        let command = quote(program) + ARGUMENTS;
        let hook = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS});
        groups.push(json!({"hooks": [hook]}));
        Ok(Self { file, settings: Some(settings.into()) })
    }

    pub fn changes_anything(&self) -> bool {
        self.settings.is_some()
    }

    pub fn write(&self) -> Result<()> {
        Ok(self.settings.iter().try_for_each(|settings| save_json(&self.file, settings))?)
    }
}
