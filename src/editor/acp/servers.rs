//! The MCP servers that an editor passes, as entries like those of the user's own file.

use agent_client_protocol::v1::schema::McpServer;
use serde_json::{Map, Value, json};

use crate::mcp::{Entry, Origin};

pub(super) fn entries(servers: &[McpServer]) -> Vec<Entry> {
    let entry = |server: &McpServer| {
        let mut written = json!(server);
        // The protocol lists pairs where a file has an object.
        for key in ["env", "headers"] {
            let pair = |it: &Value| Some((it["name"].as_str()?.to_owned(), it["value"].clone()));
            let pairs = written[key].as_array().into_iter().flatten().filter_map(pair);
            written[key] = pairs.collect::<Map<_, _>>().into();
        }
        let name = written["name"].as_str().unwrap_or_default().to_owned();
        Entry { name, origin: Origin::Editor, written }
    };
    servers.iter().map(entry).collect()
}
