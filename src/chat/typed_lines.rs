//! What the user has typed in this project's chats, for Up and Ctrl-R.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Handle;
use crate::config::Project;
use crate::platform::atomic::write_private;
use crate::platform::log::LogError;

const VERSION: u32 = 1;
const MOST_PROMPTS: usize = 500;
/// A longer one is remembered until the chat ends, and not stored.
const LONGEST_STORED: usize = 4_000;

#[derive(Default)]
pub struct Prompts {
    all: Vec<String>,
    store: Option<(PathBuf, Handle)>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    prompts: Vec<String>,
}

impl Prompts {
    pub fn of(project: &Project, handle: Handle) -> Self {
        let file = Self::file(project);
        Self { all: read(&file).unwrap_or_default(), store: Some((file, handle)) }
    }

    pub fn erase(project: &Project) -> std::io::Result<()> {
        let file = Self::file(project);
        if file.exists() { fs::remove_file(file) } else { Ok(()) }
    }

    fn file(project: &Project) -> PathBuf {
        project.home.project_data(&project.root).join("prompts.json")
    }

    /// Oldest first.
    pub fn all(&self) -> &[String] {
        &self.all
    }

    pub fn add(&mut self, prompt: &str) {
        push(&mut self.all, prompt.to_owned());
        let Some((file, handle)) = self.store.clone().filter(|_| prompt.len() <= LONGEST_STORED)
        else {
            return;
        };
        // Read again, since another chat may have added to it. Failing loses only a convenience.
        if let Some(mut prompts) = read(&file) {
            push(&mut prompts, handle.redact(prompt));
            let bytes = serde_json::to_vec(&Stored { version: VERSION, prompts });
            bytes
                .map_err(std::io::Error::from)
                .and_then(|bytes| write_private(&file, &bytes))
                .log_error();
        }
    }
}

fn push(prompts: &mut Vec<String>, prompt: String) {
    prompts.retain(|earlier| *earlier != prompt);
    prompts.push(prompt);
    prompts.drain(..prompts.len().saturating_sub(MOST_PROMPTS));
}

/// `None` for a file of a newer version, which is left alone.
fn read(file: &std::path::Path) -> Option<Vec<String>> {
    let value: serde_json::Value =
        serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default();
    if value["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
        return None;
    }
    Some(Stored::deserialize(value).map(|stored| stored.prompts).unwrap_or_default())
}
