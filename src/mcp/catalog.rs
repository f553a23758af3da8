//! What a server offers, and the cache that makes it known before the server runs.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::platform::atomic::write_private;
use crate::platform::log::LogError;
use crate::platform::text::Cut;
use crate::provider::Lookup;

const VERSION: u32 = 1;
/// Some servers paste whole manuals.
const LONGEST_DESCRIPTION: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    version: u32,
    /// The revision that was agreed on.
    pub protocol: String,
    /// The server's advice on using its tools.
    pub instructions: String,
    pub tools: Vec<Offer>,
    pub prompts: Vec<Prompt>,
    pub has_resources: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub name: String,
    pub description: String,
    /// JSON text, since a run with many tools reads few of their schemas.
    schema: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub name: String,
    pub description: String,
    /// Each with whether it is required.
    pub arguments: Vec<(String, bool)>,
}

impl Catalog {
    /// From the server's own words. Of two tools with one name, the first is kept.
    pub(super) fn new(
        info: &Value,
        tools: &[Value],
        prompts: &[Value],
        has_resources: bool,
    ) -> Self {
        let mut names = HashSet::new();
        let offer = |tool: &Value| Offer {
            name: bounded(&tool["name"]),
            description: bounded(&tool["description"]),
            schema: tool["inputSchema"].to_string(),
        };
        let prompt = |prompt: &Value| Prompt {
            name: bounded(&prompt["name"]),
            description: bounded(&prompt["description"]),
            arguments: prompt
                .list("/arguments")
                .iter()
                .map(|argument| (bounded(&argument["name"]), argument["required"] == true))
                .collect(),
        };
        Self {
            version: VERSION,
            protocol: bounded(&info["protocolVersion"]),
            instructions: bounded(&info["instructions"]),
            tools: tools.iter().map(offer).filter(|it| names.insert(it.name.clone())).collect(),
            prompts: prompts.iter().map(prompt).collect(),
            has_resources,
        }
    }

    /// `None` for a file that is missing, damaged or of another version: the server is asked again.
    pub(super) fn load(file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file).ok()?).ok().filter(|it: &Self| it.version == VERSION)
    }

    /// A cache that cannot be written only costs time.
    pub(super) fn save(&self, file: &Path) {
        if let Ok(bytes) = serde_json::to_vec(self) {
            write_private(file, &bytes).log_error();
        }
    }
}

impl Offer {
    pub fn schema(&self) -> Value {
        serde_json::from_str(&self.schema).unwrap_or(json!({}))
    }
}

impl Prompt {
    /// Such as `file [style]`.
    pub fn usage(&self) -> String {
        let word = |(name, required): &(String, bool)| match required {
            true => name.clone(),
            false => format!("[{name}]"),
        };
        self.arguments.iter().map(word).collect::<Vec<_>>().join(" ")
    }
}

fn bounded(value: &Value) -> String {
    let text = value.text("");
    text.first_bytes(LONGEST_DESCRIPTION).to_owned()
}
