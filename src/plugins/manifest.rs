//! `plugin.json`, in our spelling, the Python tool's or Claude Code's.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::ShellTool;
use crate::config::{nearest, parse_object, read_text};
use crate::platform::problem::Problem;

pub(super) const FILES: [&str; 2] = ["plugin.json", ".claude-plugin/plugin.json"];
const LONGEST_NAME: usize = 64;
const SPANISH_PERMISSIONS: [(&str, &str); 5] = [
    ("archivos", "files"),
    ("red", "network"),
    ("red_escrita", "network_write"),
    ("ejecucion", "exec"),
    ("entorno", "environment"),
];

#[derive(Clone, Debug, Deserialize)]
pub struct Manifest {
    #[serde(alias = "nombre")]
    pub name: String,
    #[serde(default)]
    version: Value,
    #[serde(default, alias = "autor")]
    author: Value,
    #[serde(default, alias = "descripcion")]
    pub description: String,
    #[serde(default = "yes", alias = "habilitado")]
    pub(super) enabled: bool,
    #[serde(default, alias = "permisos")]
    pub permissions: Vec<String>,
    #[serde(default, alias = "origen")]
    pub(super) source: Option<String>,
    /// Shown, and never installed.
    #[serde(default, alias = "dependencias")]
    pub dependencies: Value,
    #[serde(default)]
    pub(crate) hooks: Value,
    #[serde(default, alias = "mcpServers")]
    pub(super) mcp_servers: Value,
    #[serde(default, alias = "herramientas")]
    pub tools: Vec<ShellTool>,
}

pub(super) fn yes() -> bool {
    true
}

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Self, Problem> {
        let file = FILES.iter().map(|name| folder.join(name)).find(|file| file.exists());
        let file = file.ok_or_else(|| {
            Problem::usage(format!("{} has no plugin.json", folder.display()))
                .hint("if the plugin is in a subfolder, name that with --path")
        })?;
        let object = parse_object(&file, &read_text(&file)?.unwrap_or_default())?;
        Self::parse(object.into(), folder).map_err(|cause| {
            Problem::usage(format!("{}: {cause}", file.display()))
                .hint("docs/plugins.md describes the manifest")
        })
    }

    fn parse(mut object: Value, folder: &Path) -> Result<Self, String> {
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let mut manifest = Self::deserialize(object).map_err(|error| error.to_string())?;
        check_name(&manifest.name)?;
        for permission in &mut manifest.permissions {
            *permission = permission.trim().to_lowercase();
            if let Some((_, english)) = SPANISH_PERMISSIONS.iter().find(|it| it.0 == permission) {
                *permission = (*english).into();
            }
        }
        let has_network = manifest.permissions.iter().any(|it| it.starts_with("network"));
        for tool in &mut manifest.tools {
            tool.settle(Some(folder), has_network)?;
        }
        Ok(manifest)
    }

    /// A remark on each.
    pub fn unknown_permissions(&self) -> impl Iterator<Item = String> {
        let known = || SPANISH_PERMISSIONS.iter().map(|it| it.1);
        let is_unknown = move |given: &&String| !known().any(|word| given.starts_with(word));
        self.permissions.iter().filter(is_unknown).map(move |given| {
            let meant = nearest(given, known()).map(|word| format!("; did you mean {word:?}?"));
            format!("unknown permission {given:?} is ignored{}", meant.unwrap_or_default())
        })
    }

    pub fn version(&self) -> String {
        match &self.version {
            Value::Null => "0.0.0".into(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    pub fn author(&self) -> &str {
        author_name(&self.author)
    }
}

pub(super) fn author_name(author: &Value) -> &str {
    author.as_str().or(author["name"].as_str()).unwrap_or_default()
}

pub(super) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter)
}

/// A name is also a folder's.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    if (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_name_letter) {
        return Ok(());
    }
    Err(format!("the name {name:?} is not up to {LONGEST_NAME} letters, digits, `-` and `_`"))
}
