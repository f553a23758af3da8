//! The hooks and plugins of a project, read once for all sessions that derive from one another.

use std::sync::{Arc, Mutex, OnceLock};

use super::Tool;
use super::shell_tool::Scripted;
use crate::config::Project;
use crate::hooks::Hooks;
use crate::platform::problem::Problem;
use crate::plugins::{Plugins, ShellTool, shell_tools};
use crate::session::Session;

#[derive(Default)]
pub(crate) struct Extensions {
    loaded: OnceLock<Loaded>,
    /// Set between `session_start` and `session_end`.
    pub begun: Mutex<Option<super::hooks::Begun>>,
}

pub(crate) struct Loaded {
    /// The project itself, also for a working copy.
    pub project: Project,
    /// What hooks know the session by.
    pub id: String,
    pub hooks: Result<Hooks, Problem>,
    plugins: Plugins,
    tools: Vec<ShellTool>,
}

impl Session {
    pub(crate) fn extensions(&self) -> &Loaded {
        self.extensions.loaded.get_or_init(|| {
            let project = self.project.clone();
            let plugins = Plugins::load(&project);
            let (tools, faults) = usable_tools(&project, &plugins);
            let hooks = match project.settings.plugins.run_hooks {
                true => Hooks::load(&project, &plugins),
                false => Ok(Hooks::default()),
            };
            let remarks = hooks.iter().flat_map(|hooks| &hooks.remarks);
            plugins.faults.iter().chain(&faults).chain(remarks).cloned().for_each(&*self.notice);
            // A skill may have scripts for the model to run.
            let with_code = plugins
                .enabled()
                .filter(|it| !it.manifest.tools.is_empty() || it.folder.join("skills").is_dir());
            self.sandbox.show(with_code.map(|plugin| plugin.folder.clone()).collect());
            Loaded { id: self.recorder.run().to_owned(), project, hooks, plugins, tools }
        })
    }

    pub fn plugins(&self) -> &Plugins {
        &self.extensions().plugins
    }

    /// Whether a call of `tool` would reach that plugin.
    pub fn has_tool_of(&self, plugin: &str, tool: &str) -> bool {
        let found = self.extensions().tools.iter().find(|it| it.name == tool);
        let folder = found.and_then(|tool| tool.folder.as_ref());
        self.plugins().get(plugin).is_ok_and(|plugin| Some(&plugin.folder) == folder)
    }

    pub(crate) fn plugin_tools(&self) -> impl Iterator<Item = Arc<dyn Tool>> {
        self.extensions().tools.iter().map(|tool| Arc::new(Scripted(tool.clone())) as Arc<dyn Tool>)
    }
}

/// The tools of plugins and `mcp_tools.json`, and why others were left out. The first of a name
/// wins, and a built-in one before all.
pub fn usable_tools(project: &Project, plugins: &Plugins) -> (Vec<ShellTool>, Vec<String>) {
    let (mut tools, mut faults) = shell_tools(project, plugins);
    if !tools.is_empty() {
        let mut taken = Vec::from(["delegate", "tool_call"].map(String::from));
        for (name, aliases) in super::names() {
            taken.extend(aliases.iter().map(|alias| alias.to_string()).chain([name]));
        }
        tools.retain(|ShellTool { name, .. }| {
            let is_free = !taken.contains(name) && !super::is_outside_name(name);
            faults.extend(
                (!is_free).then(|| format!("the tool `{name}` is skipped: that name is taken")),
            );
            taken.push(name.clone());
            is_free
        });
    }
    (tools, faults)
}
