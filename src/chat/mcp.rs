//! `/mcp`, and the servers' prompts as slash commands.

use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::{Chat, Shown, Update};
use crate::mcp::{Entry, Prompt};
use crate::platform::problem::Problem;
use crate::tools::{prompt_tool, server_tools};

pub(super) struct ServerPrompt {
    /// Such as `mcp_git_review`.
    pub command: String,
    pub prompt: Prompt,
    tool: String,
}

impl Chat {
    /// Servers for this chat alone.
    pub fn add_servers(&self, servers: Vec<Entry>) {
        self.session().mcp_with(servers);
    }

    pub(super) async fn list_servers(&self) -> Result<(), Problem> {
        let servers = &self.session().mcp().all;
        if servers.is_empty() {
            self.report.note("There are no MCP servers. `snapcontext mcp add` adds one.");
            return Ok(());
        }
        let asked = join_all(servers.iter().map(|server| server.ask_catalog()));
        let answers = self.session().turn.cancel.run_until_cancelled(asked).await;
        let mut lines = Vec::new();
        for (server, answer) in servers.iter().zip(answers.ok_or_else(Problem::interrupted)?) {
            let names: Vec<_> = server_tools(server).iter().map(|it| it.spec().name).collect();
            let listed = format!("{}: {}", server.definition.name, names.join(", "));
            lines.push(answer.err().unwrap_or(listed));
        }
        let prompts = self.server_prompts().into_iter();
        lines.extend(prompts.map(|it| format!("/{} {}", it.command, it.prompt.usage())));
        self.report.show(Shown::Text(lines.join("\n")));
        self.report.send(Update::Commands(self.command_choices()));
        Ok(())
    }

    pub(super) fn server_prompts(&self) -> Vec<ServerPrompt> {
        let mut all = Vec::new();
        for server in &self.session().mcp().all {
            let Some((catalog, tool)) = server.catalog().zip(prompt_tool(server)) else { continue };
            let names: Vec<&str> = catalog.prompts.iter().map(|it| &*it.name).collect();
            for (name, prompt) in server.naming.names(&names).iter().zip(catalog.prompts.clone()) {
                all.push(ServerPrompt { command: name.to_lowercase(), prompt, tool: tool.clone() });
            }
        }
        all
    }

    /// The message that the command stands for, if it is a server's prompt.
    pub(super) async fn server_prompt(
        &self,
        command: &str,
        given: &str,
    ) -> Result<Option<String>, Problem> {
        let look = || self.server_prompts().into_iter().find(|it| it.command == command);
        if let (None, Some(server)) = (look(), self.session().mcp().owner_of(command)) {
            let asked = self.session().turn.cancel.run_until_cancelled(server.ask_catalog()).await;
            asked.ok_or_else(Problem::interrupted)?.map_err(Problem::failed)?;
        }
        let Some(ServerPrompt { prompt, tool, .. }) = look() else { return Ok(None) };
        let arguments = in_order(&prompt, given).ok_or_else(|| {
            Problem::usage(format!("/{command} takes: /{command} {}", prompt.usage()))
        })?;
        let call = json!({"name": prompt.name, "arguments": arguments}).to_string();
        let output = self.call(&tool, call, self.report.attendance(self.attended)).await?;
        if output.ok { Ok(Some(output.text)) } else { Err(Problem::failed(output.text)) }
    }
}

/// A word for each argument, and all that is left for the last.
fn in_order(prompt: &Prompt, given: &str) -> Option<Map<String, Value>> {
    let plain = || given.split_whitespace().map(String::from).collect();
    let mut words: Vec<String> = shlex::split(given).unwrap_or_else(plain);
    if words.len() > prompt.arguments.len() {
        let rest = words.split_off(prompt.arguments.len().checked_sub(1)?);
        words.push(rest.join(" "));
    }
    let is_complete = prompt.arguments[words.len()..].iter().all(|(_, required)| !required);
    let names = prompt.arguments.iter().map(|(name, _)| name.clone());
    is_complete.then(|| names.zip(words.into_iter().map(Value::from)).collect())
}
