//! What the sections, taken together, say about each key.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// A group of top-level keys, one per field. Every field needs a default and must serialise.
pub trait Section: Default + Serialize + DeserializeOwned {
    /// Older spellings of top-level keys, each with its key.
    const ALIASES: &[(&str, &str)] = &[];
    /// Environment variables, each with its key. The first listed for a key wins.
    const VARIABLES: &[(&str, &str)] = &[];
    /// Keys that a project may set before it is trusted: they cannot run code on the host,
    /// widen permissions or redirect keys.
    const HARMLESS: &[&str] = &[];
}

/// Keys that the Python tools write and that no section holds. They are kept without a word.
const KEYS_OF_THE_ORIGINAL: &[&str] =
    &["api_key", "asesor", "discord", "github", "graph_lsp", "pruning", "telegram"];

type Check = fn(Value) -> Result<(), serde_json::Error>;

#[derive(Default)]
pub(super) struct Schema {
    pub defaults: Map<String, Value>,
    pub variables: Vec<(&'static str, &'static str)>,
    pub harmless: Vec<&'static str>,
    aliases: Vec<(&'static str, &'static str)>,
    checks: Vec<Check>,
}

impl Schema {
    pub fn add<S: Section>(&mut self) {
        if let Ok(Value::Object(defaults)) = serde_json::to_value(S::default()) {
            self.defaults.extend(defaults);
        }
        self.variables.extend(S::VARIABLES);
        self.harmless.extend(S::HARMLESS);
        self.aliases.extend(S::ALIASES);
        self.checks.push(|object| serde_json::from_value::<S>(object).map(drop));
    }

    pub fn english<'a>(&self, key: &'a str) -> &'a str {
        self.aliases.iter().find(|(old, _)| *old == key).map_or(key, |(_, english)| english)
    }

    pub fn knows(&self, key: &str) -> bool {
        self.defaults.contains_key(key)
    }

    pub fn check(&self, key: &str, value: &Value) -> Result<(), String> {
        let checked = self.checks.iter().try_for_each(|check| check(json!({ key: value })));
        checked.map_err(|error| error.to_string())
    }

    /// What to tell the user about a key that is not ours.
    pub fn remark_on(&self, key: &str) -> Option<String> {
        if KEYS_OF_THE_ORIGINAL.contains(&key) || super::json::is_remark(key) {
            return None;
        }
        Some(match nearest(key, self.defaults.keys().map(String::as_str)) {
            Some(known) => format!("unknown key \"{key}\" is ignored; did you mean \"{known}\"?"),
            None => format!("unknown key \"{key}\" is ignored"),
        })
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.map(|known| (strsim::jaro_winkler(&word, known), known));
    scored.filter(|(score, _)| *score > 0.84).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
