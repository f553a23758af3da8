//! An MCP server's tools, resources and prompts as tools of the gate.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::mcp::{Catalog, Request, Server};
use crate::policy::Effect;
use crate::provider::{Lookup, ToolSpec};
use crate::session::Session;
use crate::tools::{Action, Output, Tool, ToolError, snapshot};

/// The dots become underscores, and make these give way to a server's own tools of those names.
const PROMPT_TOOL: &str = "get.prompt";
const RESOURCE_TOOL: &str = "read.resource";

#[derive(Clone, Copy)]
enum Kind {
    /// The tool at this place in the catalog.
    Own(usize),
    Resources,
    Prompts,
}

struct McpTool {
    name: String,
    kind: Kind,
    server: Arc<Server>,
    catalog: Arc<Catalog>,
}

/// The name of the tool that gets the server's prompts, if it is known to have any.
pub fn prompt_tool(server: &Arc<Server>) -> Option<String> {
    of(server).into_iter().find(|tool| matches!(tool.kind, Kind::Prompts)).map(|tool| tool.name)
}

pub fn server_tools(server: &Arc<Server>) -> Vec<Arc<dyn Tool>> {
    of(server).into_iter().map(|tool| Arc::new(tool) as Arc<dyn Tool>).collect()
}

fn of(server: &Arc<Server>) -> Vec<McpTool> {
    let Some(catalog) = server.catalog() else { return Vec::new() };
    let own = catalog.tools.iter().enumerate().map(|(at, tool)| (&*tool.name, Kind::Own(at)));
    let mut all: Vec<_> = own.collect();
    all.extend(catalog.has_resources.then_some((RESOURCE_TOOL, Kind::Resources)));
    all.extend((!catalog.prompts.is_empty()).then_some((PROMPT_TOOL, Kind::Prompts)));
    let (names, kinds): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let tool =
        |(name, kind)| McpTool { name, kind, server: server.clone(), catalog: catalog.clone() };
    server.naming.names(&names).into_iter().zip(kinds).map(tool).collect()
}

impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        let server = &self.server.definition.name;
        let (description, schema) = match self.kind {
            Kind::Own(at) => {
                let tool = &self.catalog.tools[at];
                (tool.description.clone(), tool.schema())
            }
            Kind::Resources => (
                format!("Read a resource of the server {server}. With no uri, list them."),
                json!({"type": "object", "properties": {"uri": {"type": "string"}}}),
            ),
            Kind::Prompts => {
                let prompts = self.catalog.prompts.iter();
                let prompts: Vec<_> =
                    prompts.map(|it| format!("{}({})", it.name, it.usage())).collect();
                (
                    format!("Get a prompt of the server {server}. It has: {}", prompts.join(", ")),
                    json!({"type": "object", "required": ["name"], "properties": {
                        "name": {"type": "string"},
                        "arguments": {"type": "object", "additionalProperties": true},
                    }}),
                )
            }
        };
        ToolSpec { name: self.name.clone(), description, schema }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let object = |value: &Value| value.as_object().cloned().unwrap_or_default();
        let request = match (self.kind, arguments.text("/uri")) {
            (Kind::Own(at), _) => Request::Call {
                tool: self.catalog.tools[at].name.clone(),
                arguments: object(&arguments),
            },
            (Kind::Resources, "") => Request::Resources,
            (Kind::Resources, uri) => Request::Read { uri: uri.into() },
            (Kind::Prompts, _) => Request::Prompt {
                name: arguments.text("/name").into(),
                arguments: as_strings(object(&arguments["arguments"])),
            },
        };
        // That a tool only reads is its server's own claim, and a resource may be any file.
        let effect = match request {
            Request::Resources | Request::Prompt { .. } => Effect::Read { path: None },
            Request::Call { .. } | Request::Read { .. } => {
                Effect::Other { summary: session.redactor.redact(&arguments.to_string()).into() }
            }
        };
        let (server, name, recorded) = (self.server.clone(), self.name.clone(), effect.clone());
        Ok(Action::new(effect, async move {
            let sent = async {
                server.send(request, &session.turn.cancel).await.map_err(ToolError::Failed)
            };
            // The server works in the project itself, whichever copy the call comes from.
            let reply = match &session.original {
                Some(original) => snapshot::around(original, &name, &recorded, sent).await??,
                None => sent.await?,
            };
            Ok(Output { ok: !reply.is_error, images: reply.images, ..reply.text.into() })
        }))
    }
}

/// The protocol takes nothing else as a prompt's argument.
fn as_strings(mut arguments: Map<String, Value>) -> Map<String, Value> {
    for value in arguments.values_mut().filter(|value| !value.is_string()) {
        *value = value.to_string().into();
    }
    arguments
}
