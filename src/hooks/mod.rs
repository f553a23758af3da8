//! Hooks: the user's programs, which are told of events as JSON and may object.
//!
//! This module finds them and speaks their formats. The gate runs them.

mod declared;
mod event;
mod file;
mod folder;
pub mod payload;
mod program;
mod reply;
pub mod vocabulary;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use declared::Matcher;
pub use event::Event;
pub use file::HookFile;
pub use program::Program;
pub use reply::Reply;

use crate::config::{Project, parse_object, read_text};
use crate::platform::problem::Problem;
use crate::plugins::{Broken, HOOK_FILES, Plugin, Plugins};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Hook {
    pub event: Event,
    pub matcher: Matcher,
    pub program: Program,
    pub timeout: Duration,
    /// The highest runs first.
    pub priority: i64,
    /// Whether its crash stops what it was asked about.
    pub is_guard: bool,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Origin {
    pub file: PathBuf,
    /// The folder of the plugin that brings it.
    pub plugin: Option<PathBuf>,
    /// It holds only while the project is trusted.
    pub is_the_projects: bool,
}

#[derive(Default)]
pub struct Hooks {
    /// In the order that they run.
    pub all: Vec<Hook>,
    /// What was declared and will never run.
    pub remarks: Vec<String>,
}

impl Hook {
    fn new(event: Event, program: Program, origin: Origin) -> Self {
        let (matcher, is_guard) = (Matcher::default(), event.can_be_blocked());
        Self { event, matcher, program, timeout: USUAL_TIMEOUT, priority: 0, is_guard, origin }
    }
}

impl Hooks {
    /// A file that cannot be read is an error, since it may hold a guard.
    pub fn load(project: &Project, plugins: &Plugins) -> Result<Self, Problem> {
        plugins.broken.iter().find_map(Broken::obstacle).map_or(Ok(()), Err)?;
        let mut hooks = Self::default();
        let [own, shared] = Self::files(project);
        let folder = project.settings.plugins.hooks_dir.clone();
        hooks.add_place(&own, &folder.unwrap_or_else(|| own.with_extension("")), false)?;
        let folder = shared.with_extension("");
        if shared != own && (shared.exists() || folder.exists()) && project.trusts_extensions() {
            hooks.add_place(&shared, &folder, true)?;
        }
        for plugin in plugins.enabled() {
            let brought = Self::of_plugin(plugin)?;
            hooks.all.extend(brought.all);
            hooks.remarks.extend(brought.remarks);
        }
        hooks.all.sort_by_key(|hook| Reverse(hook.priority));
        Ok(hooks)
    }

    /// The user's, then the project's.
    pub fn files(project: &Project) -> [PathBuf; 2] {
        [project.home.path(), &project.root.join(".snapcontext")].map(|it| it.join("hooks.json"))
    }

    pub fn of_plugin(plugin: &Plugin) -> Result<Self, Problem> {
        let mut hooks = Self::default();
        for (file, object) in plugin.declarations(&plugin.manifest.hooks, &HOOK_FILES)? {
            let (is_the_projects, plugin) = (plugin.is_the_projects, Some(plugin.folder.clone()));
            hooks.add_declared(&object, &Origin { file, plugin, is_the_projects })?;
        }
        Ok(hooks)
    }

    fn add_place(
        &mut self,
        file: &Path,
        folder: &Path,
        is_the_projects: bool,
    ) -> Result<(), Problem> {
        if let Some(text) = read_text(file)? {
            let origin = Origin { file: file.to_owned(), plugin: None, is_the_projects };
            self.add_declared(&parse_object(file, &text)?, &origin)?;
        }
        self.add_folder(folder, is_the_projects)
    }
}
