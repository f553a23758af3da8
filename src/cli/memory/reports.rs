//! What `memory` prints with `--json`.

use serde::Serialize;
use serde_json::Value;

use crate::memory::{Memory, Skill, Tidied};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryReport<'a> {
    Memories(&'a [Memory]),
    Forgotten(&'a [i64]),
    Exported(usize),
    Skills(&'a [Skill]),
    /// The records as they were stored, perhaps by another version.
    Audit(&'a [Value]),
    Diff(Option<&'a str>),
    #[serde(untagged)]
    Added {
        stored: bool,
        id: i64,
        memory: &'a Memory,
    },
    #[serde(untagged)]
    Imported {
        imported: usize,
        duplicates: usize,
    },
    #[serde(untagged)]
    Instructions {
        path: &'a str,
        written: bool,
        draft: &'a str,
    },
    #[serde(untagged)]
    Curator {
        enabled: bool,
        last_run: Option<String>,
        pending: usize,
    },
    #[serde(untagged)]
    Tidied {
        #[serde(flatten)]
        tidied: &'a Tidied,
        proposal: Option<String>,
    },
}
