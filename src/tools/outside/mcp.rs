//! An MCP server's tools, resources and prompts as tools of the gate.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::NamedCall;
use crate::mcp::{Catalog, Request, Server};
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Output, Tool, ToolError, snapshot, typed};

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

#[derive(Deserialize, JsonSchema)]
struct ReadResource {
    #[serde(default)]
    uri: String,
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
        match self.kind {
            Kind::Own(at) => {
                let tool = &self.catalog.tools[at];
                ToolSpec {
                    name: self.name.clone(),
                    description: tool.description.clone(),
                    schema: tool.schema(),
                }
            }
            Kind::Resources => {
                ToolSpec::of::<ReadResource>(&self.name, prompt!(tools::mcp_read_resource, server))
            }
            Kind::Prompts => {
                let prompts = self.catalog.prompts.iter();
                let prompts: Vec<_> =
                    prompts.map(|it| format!("{}({})", it.name, it.usage())).collect();
                ToolSpec::of::<NamedCall>(
                    &self.name,
                    prompt!(tools::mcp_get_prompt, server, prompts = prompts.join(", ")),
                )
            }
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let request = match self.kind {
            Kind::Own(at) => Request::Call {
                tool: self.catalog.tools[at].name.clone(),
                arguments: typed(arguments.clone())?,
            },
            Kind::Resources => match typed(arguments.clone())? {
                ReadResource { uri } if uri.is_empty() => Request::Resources,
                ReadResource { uri } => Request::Read { uri },
            },
            Kind::Prompts => {
                let NamedCall { name, arguments } = typed(arguments.clone())?;
                Request::Prompt { name, arguments: as_strings(arguments) }
            }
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
                Some(original) => {
                    snapshot::around(original, &name, &recorded, sent).await?.result?
                }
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
