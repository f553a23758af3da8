//! Reads one source of settings (a file, the environment, the flags) into a checked layer.
//!
//! Each layer is checked alone, so that an error names the place where the bad value stands.

use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value};

use super::{position_of, settings, spellings};
use crate::platform::problem::Problem;
use crate::workspace::hand_written;

const LARGEST_FILE: u64 = 1 << 20;

/// Values by their English key, as one source gives them.
#[derive(Clone, Debug, Default)]
pub struct Layer(pub(super) Map<String, Value>);

impl Layer {
    /// Sets `key` when the flag was given.
    pub fn set(&mut self, key: &str, value: Option<impl serde::Serialize>) {
        if let Some(value) = value.and_then(|value| serde_json::to_value(value).ok()) {
            self.0.insert(key.to_owned(), value);
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    /// Lays `other` over this one. Objects are merged key by key.
    pub fn cover_with(&mut self, other: &Self) {
        merge(&mut self.0, &other.0);
    }
}

fn merge(below: &mut Map<String, Value>, above: &Map<String, Value>) {
    for (key, value) in above {
        match (below.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(outer)) => merge(inner, outer),
            _ => drop(below.insert(key.clone(), value.clone())),
        }
    }
}

/// The text of a hand-written settings file, or `None` when there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, Problem> {
    let unreadable = |cause: String| {
        Problem::usage(format!("cannot read {}: {cause}", path.display()))
            .hint("correct or remove that file")
    };
    let found = match fs::metadata(path) {
        Ok(found) => found,
        Err(error) if is_absence(&error) => return Ok(None),
        Err(error) => return Err(unreadable(error.to_string())),
    };
    if !found.is_file() || found.len() > LARGEST_FILE {
        return Err(unreadable("it is not a regular file of at most 1 MiB".into()));
    }
    let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
    hand_written::decode(&bytes).map(Some).map_err(|error| unreadable(error.to_string()))
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// `object` is what `text` holds.
pub(super) fn from_file(
    path: &Path,
    text: &str,
    object: Map<String, Value>,
    warnings: &mut Vec<String>,
) -> Result<Layer, Problem> {
    let mut layer = Layer::default();
    for (written, value) in object {
        let place = || format!("{}: {}", path.display(), position_of(&[&written], text));
        let key = spellings::english(&written);
        let Some(setting) = settings::find(key) else {
            let remark = spellings::remark_on(key);
            warnings.extend(remark.map(|remark| format!("{}: {remark}", place())));
            continue;
        };
        if !value.is_null() {
            setting.check(&value).map_err(|cause| {
                Problem::usage(format!("{}: \"{written}\": {cause}", place()))
                    .hint("docs/settings.md lists every key and its values")
            })?;
            layer.0.insert(key.to_owned(), value);
        }
    }
    Ok(layer)
}

/// One layer per variable that is set, lowest first, so that each value can name its source.
pub(super) fn from_environment() -> Result<Vec<(&'static str, Layer)>, Problem> {
    let mut layers = Vec::new();
    for setting in settings::top_level() {
        let Some(name) = setting.variable else { continue };
        for variable in spellings::older_name(name).into_iter().chain([name]) {
            let text = std::env::var(variable).unwrap_or_default();
            let text = text.trim();
            if text.is_empty() {
                continue;
            }
            let mut readings = readings_of(text).into_iter();
            let value = readings.find(|value| setting.check(value).is_ok()).ok_or_else(|| {
                let cause = setting.check(&text.into()).err().unwrap_or_default();
                Problem::usage(format!("{variable}: {cause}"))
                    .hint("correct or unset that variable")
            })?;
            layers.push((variable, Layer(Map::from_iter([(setting.key.to_owned(), value)]))));
        }
    }
    Ok(layers)
}

fn readings_of(text: &str) -> Vec<Value> {
    let switch = match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    };
    let readings = [Some(text.into()), serde_json::from_str(text).ok(), switch.map(Value::from)];
    readings.into_iter().flatten().collect()
}
