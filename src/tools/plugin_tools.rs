//! The tools that plugins and `mcp_tools.json` declare.

use std::sync::Arc;

use super::Tool;
use super::shell_tool::Scripted;
use crate::config::Project;
use crate::plugins::{Plugins, ShellTool, shell_tools};
use crate::session::Session;

/// Read once for all sessions that derive from one another.
fn loaded(session: &Session) -> &[ShellTool] {
    session.process.shell_tools.get_or_init(|| {
        let extensions = session.extensions();
        let (tools, faults) = usable_tools(&extensions.project, &extensions.plugins);
        faults.into_iter().for_each(|fault| session.notify(fault));
        tools
    })
}

pub(super) fn all(session: &Session) -> impl Iterator<Item = Arc<dyn Tool>> {
    loaded(session).iter().map(|tool| Arc::new(Scripted(tool.clone())) as Arc<dyn Tool>)
}

/// Whether a call of `tool` would reach that plugin.
pub fn is_tool_of_plugin(session: &Session, plugin: &str, tool: &str) -> bool {
    let found = loaded(session).iter().find(|it| it.name == tool);
    let folder = found.and_then(|tool| tool.folder.as_ref());
    session.plugins().get(plugin).is_ok_and(|plugin| Some(&plugin.folder) == folder)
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
