//! Plugins: folders with a manifest that bring tools, hooks, skills, roles, commands and MCP
//! servers. Nothing here runs any of their code.

mod archive;
mod broken;
mod bundle;
mod download;
mod git;
mod install;
mod manifest;
pub mod market;
mod shipped;
mod source;
mod tool;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use broken::Broken;
pub use install::{Shelf, Staged};
pub use manifest::Manifest;
pub use shipped::scaffold;
pub use source::Source;
pub use tool::{ShellTool, shell_tools};

use crate::config::{Project, parse_object, read_text};
use crate::platform::problem::Problem;
use crate::platform::versioned::{read_versioned, write_versioned};

/// The variables that hold a plugin's folder: ours, and Claude Code's.
pub const ROOT_VARIABLES: [&str; 2] = ["SNAPCONTEXT_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"];
/// Inside the plugin's folder, so that one rename installs both.
const RECORD: &str = ".installed.json";
pub(super) const HOOK_FILES: [&str; 2] = ["hooks.json", "hooks/hooks.json"];

/// An object, with the file that it stands in.
type Declaration = (PathBuf, Map<String, Value>);

#[derive(Clone, Debug)]
pub struct Plugin {
    pub folder: PathBuf,
    pub manifest: Manifest,
    pub record: Record,
    /// It comes with the project, and holds only while that is trusted.
    pub is_the_projects: bool,
    record_file: PathBuf,
}

/// What the user decided about a plugin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub enabled: bool,
    pub source: Option<Source>,
    /// `commit:…` or `sha256:…`
    pub pin: Option<String>,
}

#[derive(Default)]
pub struct Plugins {
    /// The user's, then a trusted project's. Disabled ones are included.
    pub all: Vec<Plugin>,
    pub broken: Vec<Broken>,
    /// Why folders were passed over.
    pub faults: Vec<String>,
}

impl Plugins {
    pub fn load(project: &Project) -> Self {
        let mut plugins = Self::default();
        let (own, shared) = (user_folder(project), project.root.join(".snapcontext/plugins"));
        for folder in folders_in(&own) {
            plugins.add(&folder, None);
        }
        let found = if shared == own { Vec::new() } else { folders_in(&shared) };
        if !found.is_empty() && project.trusts_extensions() {
            let records = project.home.project_data(&project.root).join("plugins");
            found.iter().for_each(|folder| plugins.add(folder, Some(&records)));
        }
        plugins
    }

    fn add(&mut self, folder: &Path, records: Option<&Path>) {
        match Plugin::read(folder, records) {
            Ok(plugin) if self.get(plugin.name()).is_ok() => self.faults.push(format!(
                "{} is skipped: another plugin is named `{}`",
                plugin.folder.display(),
                plugin.name()
            )),
            Ok(plugin) => self.all.push(plugin),
            Err(problem) => {
                self.faults.push(format!("a plugin is not loaded: {problem}"));
                self.broken.push(Broken::new(folder, records, problem));
            }
        }
    }

    pub fn enabled(&self) -> impl Iterator<Item = &Plugin> {
        self.all.iter().filter(|plugin| plugin.record.enabled)
    }

    pub fn get(&self, name: &str) -> Result<&Plugin, Problem> {
        self.all.iter().find(|plugin| plugin.name() == name).ok_or_else(|| {
            let unknown = || {
                Problem::usage(format!("no plugin is named `{name}`"))
                    .hint("`snapcontext plugin list` shows those that are installed")
            };
            self.get_broken(name).map_or_else(unknown, |broken| broken.fault.clone())
        })
    }

    pub fn get_broken(&self, name: &str) -> Option<&Broken> {
        self.broken.iter().find(|broken| broken.name == name)
    }

    /// Also for one that cannot be read.
    pub fn set_enabled(&self, name: &str, enabled: bool) -> Result<(), Problem> {
        match self.get_broken(name) {
            Some(broken) => broken.set_enabled(enabled),
            None => self.get(name)?.set_enabled(enabled),
        }
    }

    /// The folder of a plugin that the user wrote in place.
    pub fn handmade(&self, name: &str) -> Option<&Path> {
        match self.get(name) {
            Ok(it) => (it.record.source.is_none() && !it.is_the_projects).then_some(&*it.folder),
            Err(_) => self.get_broken(name).filter(|it| it.is_handmade()).map(|it| &*it.folder),
        }
    }

    /// The enabled plugins' own folders, which hold `skills`, `agents` and `commands`.
    pub fn folders(project: &Project) -> Vec<PathBuf> {
        Self::load(project).enabled().map(|plugin| plugin.folder.clone()).collect()
    }
}

impl Plugin {
    /// `records` is given for a project's plugin, whose folder is not ours to write in.
    fn read(folder: &Path, records: Option<&Path>) -> Result<Self, Problem> {
        let manifest = Manifest::read(folder)?;
        let record_file = record_file(folder, &manifest.name, records);
        let record = read_versioned(&record_file)?.unwrap_or_else(|| Record {
            enabled: manifest.enabled,
            source: manifest.source.as_deref().map(Source::at),
            pin: None,
        });
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        Ok(Self { folder, manifest, record, is_the_projects: records.is_some(), record_file })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn set_enabled(&self, enabled: bool) -> Result<(), Problem> {
        Ok(write_versioned(&self.record_file, &Record { enabled, ..self.record.clone() })?)
    }

    /// Its servers by name, each as an entry of `.mcp.json`.
    pub fn mcp_servers(&self) -> Result<Map<String, Value>, Problem> {
        let mut servers = Map::new();
        for (_, mut declared) in self.declarations(&self.manifest.mcp_servers, &[".mcp.json"])? {
            match declared.remove("mcpServers") {
                Some(Value::Object(inner)) => servers.extend(inner),
                _ => servers.extend(declared),
            }
        }
        Ok(servers)
    }

    /// A part of the manifest that is an object, or names files that hold one, together with the
    /// `usual` files that exist.
    pub(super) fn declarations(
        &self,
        given: &Value,
        usual: &[&str],
    ) -> Result<Vec<Declaration>, Problem> {
        let mut found = Vec::new();
        let mut files: Vec<PathBuf> = usual.iter().map(|name| self.folder.join(name)).collect();
        for part in given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice) {
            match part {
                Value::Null => {}
                Value::Object(inline) => {
                    found.push((self.folder.join("plugin.json"), inline.clone()))
                }
                other => {
                    let name = other.as_str().map_or_else(|| other.to_string(), String::from);
                    let file = file_in(&self.folder, &name).map_err(Problem::usage)?;
                    files.retain(|usual| *usual != file);
                    files.push(file);
                }
            }
        }
        for file in files {
            if let Some(text) = read_text(&file)? {
                let declared = parse_object(&file, &text)?;
                found.push((file, declared));
            }
        }
        Ok(found)
    }

    /// The names of what it has in `skills`, `agents` or `commands`.
    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten();
        let name = |path: PathBuf| Some(path.file_stem()?.to_string_lossy().into_owned());
        let mut names: Vec<String> = entries.filter_map(|entry| name(entry.path())).collect();
        names.sort();
        names
    }
}

fn record_file(folder: &Path, name: &str, records: Option<&Path>) -> PathBuf {
    records.map_or_else(|| folder.join(RECORD), |records| records.join(format!("{name}.json")))
}

fn user_folder(project: &Project) -> PathBuf {
    project.home.path().join("plugins")
}

/// Names that start with a dot are work in progress.
fn folders_in(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut folders: Vec<_> = shown.map(|entry| entry.path()).filter(|it| it.is_dir()).collect();
    folders.sort();
    folders
}

/// A file that a plugin names, which must be one of its own.
pub(super) fn file_in(folder: &Path, name: &str) -> Result<PathBuf, String> {
    let file = bundle::inner_path(name).map(|inner| folder.join(inner));
    file.filter(|file| file.is_file())
        .ok_or_else(|| format!("{name:?} is not a file of the plugin"))
}
