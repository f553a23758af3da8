//! Tool names that every provider takes.
//!
//! Invariant: a name depends on the configured servers and on its own server's list, never on
//! which servers have answered, since saved permissions refer to it.

use std::collections::HashSet;

use crate::platform::digest;

pub const START: &str = "mcp_";
const LONGEST: usize = 64;
const LONGEST_SERVER: usize = 32;

pub struct Naming {
    /// Such as `mcp_git_`.
    pub prefix: String,
    /// Other servers' prefixes that begin with this one.
    longer: Vec<String>,
}

impl Naming {
    pub fn new(server: &str, servers: &[&str]) -> Self {
        let own = prefix(server, servers);
        let others = servers.iter().map(|other| prefix(other, servers));
        let longer = others.filter(|other| *other != own && other.starts_with(&own)).collect();
        Self { prefix: own, longer }
    }

    /// The name of each of `tools`, which are distinct.
    pub fn names(&self, tools: &[&str]) -> Vec<String> {
        let (mut seen, mut shared) = (HashSet::new(), HashSet::new());
        for text in tools.iter().map(|tool| plain(tool)) {
            shared.extend(seen.replace(text));
        }
        let name = |tool: &&str| {
            let text = plain(tool);
            let name = format!("{}{text}", self.prefix);
            let gives_way = text != *tool && shared.contains(&text)
                || self.longer.iter().any(|other| name.starts_with(other));
            if gives_way || name.len() > LONGEST {
                marked(&name, &format!("{}/{tool}", self.prefix), LONGEST)
            } else {
                name
            }
        };
        tools.iter().map(name).collect()
    }
}

fn prefix(server: &str, servers: &[&str]) -> String {
    let text = plain(server);
    let gives_way = text != server && servers.iter().any(|it| *it != server && plain(it) == text);
    match gives_way || text.len() > LONGEST_SERVER {
        true => format!("{START}{}_", marked(&text, server, LONGEST_SERVER)),
        false => format!("{START}{text}_"),
    }
}

fn plain(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

/// `text`, which is ASCII, cut so that a hash of `identity` fits after it.
fn marked(text: &str, identity: &str, longest: usize) -> String {
    let hash = &digest::short(identity)[..8];
    format!("{}_{hash}", &text[..text.len().min(longest - hash.len() - 1)])
}
