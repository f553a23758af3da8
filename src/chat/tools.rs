//! The commands that call a tool by hand. They pass the same gate as the model's calls.

use serde_json::{Value, json};

use super::{Chat, Shown, Update};
use crate::agent::light::ToolSet;
use crate::agent::{self, Instructions};
use crate::platform::problem::Problem;
use crate::provider::ToolCall;
use crate::session::Attendance;
use crate::tools::Output;

impl Chat {
    pub(super) async fn use_tool(&self, name: &str, arguments: Value) -> Result<(), Problem> {
        self.use_tool_with(name, arguments.to_string()).await
    }

    /// `NAME JSON`, or `NAME TEXT` for the tool's first argument.
    pub(super) async fn tool_by_name(&self, line: &str) -> Result<(), Problem> {
        let (name, given) = line.split_once(char::is_whitespace).unwrap_or((line, "{}"));
        let gate = self.runner.new_gate();
        let spec = gate.built_in_spec(name).or_else(|| {
            let others = [gate.offered(), crate::tools::outside_tools(self.session())].concat();
            others.into_iter().find(|spec| spec.name == name)
        });
        // `outline` and the like name the graph's operation already, and take a path.
        let spec = spec.filter(|spec| spec.name == name || spec.name != "code_graph");
        let schema = spec.as_ref().map(|spec| &spec.schema);
        let listed = schema.and_then(|it| it["properties"].as_object()?.keys().next());
        let first = schema.and_then(|it| it["required"][0].as_str());
        let first = first.or(listed.map(String::as_str)).unwrap_or("path");
        match given.trim() {
            given if given.starts_with('{') => self.use_tool_with(name, given.into()).await,
            given => self.use_tool(name, json!({first: given})).await,
        }
    }

    /// With nothing, lists the plugins. Else `PLUGIN.TOOL`, and then as for `/tool`.
    pub(super) async fn plugin(&self, line: &str) -> Result<(), Problem> {
        let plugins = self.session().plugins();
        if line.is_empty() {
            let mut text = String::new();
            for plugin in &plugins.all {
                let (name, manifest) = (plugin.name(), &plugin.manifest);
                let state = if plugin.record.enabled { "" } else { " (disabled)" };
                text +=
                    &format!("{name} {}{state}: {}\n", manifest.version(), manifest.description);
                text.extend(manifest.tools.iter().map(|it| format!("  {name}.{}\n", it.name)));
            }
            match text.is_empty() {
                true => self.report.note("No plugins. `snapcontext plugin search` shows some."),
                false => self.report.show(Shown::Text(text)),
            }
            return Ok(());
        }
        let (name, call) = line.split_once('.').unwrap_or((line, ""));
        let tool = call.split_whitespace().next().unwrap_or_default();
        if !crate::tools::is_tool_of_plugin(self.session(), name, tool) {
            return Err(Problem::usage("no enabled plugin has that tool")
                .hint("/plugin lists them; call one as /plugin PLUGIN.TOOL JSON"));
        }
        self.tool_by_name(call).await
    }

    async fn use_tool_with(&self, name: &str, arguments: String) -> Result<(), Problem> {
        let output = self.call(name, arguments, self.report.attendance(self.attended)).await?;
        if !output.ok {
            return Err(Problem::failed(output.text));
        }
        self.report.show(Shown::Text(output.text));
        Ok(())
    }

    pub(super) async fn call(
        &self,
        name: &str,
        arguments: String,
        attendance: Attendance,
    ) -> Result<Output, Problem> {
        let gate = self.runner.by_hand(&format!("{name} by hand"), attendance)?;
        let session = gate.session();
        let call = ToolCall { id: "by-hand".into(), name: name.into(), arguments };
        let output = gate.call(&call).await;
        self.changes.diff(session).await;
        if session.turn.cancel.is_cancelled() { Err(Problem::interrupted()) } else { Ok(output) }
    }

    pub(super) fn list_tools(&self) {
        let summary = |text: &str| {
            let line = text.trim().lines().next().unwrap_or_default();
            line.split_inclusive(". ").next().unwrap_or(line).to_owned()
        };
        let gate = self.runner.equipped_gate();
        let expected = || ToolSet::expected(&self.project().settings.model);
        let set = self.report.status().model.map_or_else(expected, |model| ToolSet::of(&model));
        let own =
            agent::light::tools(&gate, set).into_iter().filter(|it| gate.is_built_in(&it.name));
        let tools = own.chain(crate::tools::outside_tools(self.session()));
        let lines = tools.map(|it| format!("- `{}` {}\n", it.name, summary(&it.description)));
        self.report.show(Shown::Markdown(lines.collect()));
    }

    pub(super) fn memory(&self) {
        let Instructions { text, .. } = Instructions::load(self.session(), std::iter::empty());
        match text.is_empty() {
            true => self.report.note("This project has no AGENTS.md, CLAUDE.md or SNAPCONTEXT.md."),
            false => self.report.show(Shown::Markdown(text)),
        }
    }

    pub(super) fn edit(&self, path: &str) -> Result<(), Problem> {
        let file = self.session().workspace.locate(path.trim_start_matches('@'));
        let file = file.map_err(|error| Problem::failed(format!("{path}: {error}")))?;
        self.report.send(Update::Edit(file.path().to_owned()));
        Ok(())
    }
}
