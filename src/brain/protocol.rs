//! The brain as an MCP server, in the stateless revision and those with a handshake.

use std::sync::Arc;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use super::{Brain, Client, Role, catalog};
use crate::platform::problem::Problem;
use crate::prompts::prompt;

const LONGEST_NAME: usize = 60;

#[derive(Clone)]
pub struct Server {
    pub brain: Arc<Brain>,
    pub role: Role,
    pub is_remote: bool,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut identity = Implementation::new("snipara", env!("CARGO_PKG_VERSION"));
        identity.title = Some("SnapContext".into());
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(identity)
            .with_instructions(prompt!(brain::instructions))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = serde_json::from_value(catalog::listing(self.brain.profile).into());
        let tools = tools.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        // The stateless revision requires both, and the next start may have another profile.
        Ok(ListToolsResult::with_all_items(tools)
            .with_ttl_ms(0)
            .with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Over HTTP there is no session to remember a handshake.
        let identity =
            if self.is_remote { context.meta.client_info() } else { context.client_info() };
        let name = identity.map_or("mcp".into(), |identity| {
            let plain =
                identity.name.chars().filter(|c| c.is_alphanumeric() || " ._-".contains(*c));
            format!("mcp:{}", String::from_iter(plain.take(LONGEST_NAME)))
        });
        let client = Client { name, role: self.role, is_remote: self.is_remote };
        let arguments = request.arguments.unwrap_or_default();
        let result = match self.brain.call(&request.name, arguments, client).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(why) => {
                CallToolResult::error(vec![ContentBlock::text(format!("**Error:** {why}"))])
            }
        };
        Ok(result.into())
    }
}

/// Until the input ends or the session is cancelled.
pub async fn serve_stdio(brain: Arc<Brain>, role: Role) -> Result<(), Problem> {
    let cancel = brain.session().turn.cancel.child_token();
    let server = Server { brain, role, is_remote: false };
    match server.serve_with_ct(rmcp::transport::stdio(), cancel).await {
        Ok(running) => {
            running.waiting().await.map(drop).map_err(|it| Problem::failed(it.to_string()))
        }
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
            Ok(())
        }
        Err(error) => Err(Problem::failed(format!("the client did not start MCP: {error}"))
            .hint("an MCP client runs this command; `snapcontext mcp install` sets one up")),
    }
}
