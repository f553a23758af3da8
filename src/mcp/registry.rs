//! Searches a registry that speaks the API of the official one, and says how to add what it finds.

use std::env;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::http;
use crate::config::ModelSettings;
use crate::platform::log::SendLogged;
use crate::platform::problem::Problem;
use crate::policy::is_loopback;
use crate::provider::Lookup;
use crate::workspace::text::single_spaced;

const OFFICIAL: &str = "https://registry.modelcontextprotocol.io";
const VARIABLE: &str = "SNAPCONTEXT_MCP_REGISTRY";
/// The official registry's search is known to take over 20 s at times.
const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_PAGE: usize = 8 << 20;
const MOST_PER_PAGE: usize = 100;
const MOST_PAGES: usize = 20;

#[derive(Debug, Serialize)]
pub struct Listing {
    pub name: String,
    pub version: String,
    pub description: String,
    pub repository: Option<String>,
    pub deprecated: bool,
    /// A command line for each way to run it that this client has.
    pub add: Vec<String>,
}

pub async fn search(
    term: &str,
    limit: usize,
    settings: &ModelSettings,
) -> Result<Vec<Listing>, Problem> {
    let base = env::var(VARIABLE).ok().filter(|it| !it.is_empty()).unwrap_or(OFFICIAL.into());
    let url = Url::parse(&format!("{}/v0.1/servers", base.trim_end_matches('/'))).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Problem::usage(format!("{VARIABLE} is not an HTTP address")))?;
    if settings.local && !is_loopback(&url) {
        return Err(Problem::usage("the registry is a hosted service, which --local rules out"));
    }
    let failed = |cause: String| {
        Problem::failed(format!("cannot search {}: {cause}", url.origin().ascii_serialization()))
            .hint(format!("try again later, or name another registry in {VARIABLE}"))
    };
    let client = http::client(&url, settings).map_err(failed)?;
    let (mut found, mut cursors) = (Vec::<Listing>::new(), Vec::<String>::new());
    while found.len() < limit && cursors.len() < MOST_PAGES {
        let size = limit.min(MOST_PER_PAGE).to_string();
        let mut query = vec![("search", term), ("version", "latest"), ("limit", &size)];
        query.extend(cursors.last().map(|cursor| ("cursor", cursor.as_str())));
        let page = fetch(client.get(url.clone()).query(&query)).await.map_err(failed)?;
        let servers = page["servers"].as_array();
        let servers = servers.ok_or_else(|| failed("its answer has no \"servers\"".into()))?;
        found.extend(servers.iter().filter_map(listing));
        match page["metadata"]["nextCursor"].as_str().map(String::from) {
            Some(next) if !next.is_empty() && !cursors.contains(&next) => cursors.push(next),
            _ => break,
        }
    }
    found.truncate(limit);
    Ok(found)
}

async fn fetch(request: reqwest::RequestBuilder) -> Result<Value, String> {
    let cause = |error: reqwest::Error| http::root_cause(&error);
    let mut response = request.timeout(PATIENCE).send_logged().await.map_err(cause)?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_PAGE {
            return Err("its answer is larger than 8 MiB".into());
        }
    }
    serde_json::from_slice(&body).map_err(|_| "its answer is not JSON".into())
}

/// `None` for an entry that was withdrawn or has no name.
pub fn listing(item: &Value) -> Option<Listing> {
    let server = item.get("server").unwrap_or(item);
    let status = &item["_meta"]["io.modelcontextprotocol.registry/official"]["status"];
    let name = server["name"].as_str().filter(|_| status != "deleted")?;
    let short = name.rsplit('/').next().unwrap_or(name).trim_start_matches('-');
    let ways = server.list("/packages").iter().filter_map(package);
    let ways = ways.chain(server.list("/remotes").iter().filter_map(remote));
    let line = |words: Vec<String>| {
        let words = ["snapcontext", "mcp", "add", short]
            .into_iter()
            .chain(words.iter().map(String::as_str));
        shlex::try_join(words).ok().filter(|line| !line.contains(char::is_control))
    };
    Some(Listing {
        name: single_spaced(name),
        version: single_spaced(server.text("/version")),
        description: single_spaced(server.text("/description")),
        repository: server["repository"]["url"].as_str().map(single_spaced),
        deprecated: status == "deprecated",
        add: ways.filter_map(line).collect(),
    })
}

fn package(package: &Value) -> Option<Vec<String>> {
    let id = package["identifier"].as_str().filter(|id| !id.starts_with('-'))?;
    let pinned = |mark: &str| match package.text("/version") {
        "" | "latest" => id.to_owned(),
        version => format!("{id}{mark}{version}"),
    };
    if package["transport"]["type"].as_str().is_some_and(|kind| kind != "stdio") {
        return None;
    }
    let variables: Vec<&str> =
        required(&package["environmentVariables"]).map(|it| it.text("/name")).collect();
    let (mut runner, target) = match package.text("/registryType") {
        "npm" => (vec!["npx", "-y"], pinned("@")),
        "pypi" => (vec!["uvx"], pinned("==")),
        "nuget" => (vec!["dnx", "--yes"], pinned("@")),
        "oci" if id.contains(':') => (vec!["docker", "run", "-i", "--rm"], id.to_owned()),
        "oci" => (vec!["docker", "run", "-i", "--rm"], pinned(":")),
        _ => return None,
    };
    if runner[0] == "docker" {
        runner.extend(variables.iter().flat_map(|name| ["-e", name]));
    }
    let passed = variables.iter().flat_map(|name| ["--env".into(), format!("{name}=${{{name}}}")]);
    let mut words: Vec<String> = passed.collect();
    words.extend(["--"].into_iter().chain(runner).map(String::from).chain([target]));
    let is_needed =
        |argument: &&Value| argument["isRequired"] == true || argument["value"].is_string();
    for argument in package.list("/packageArguments").iter().filter(is_needed) {
        if argument["type"] == "named" {
            words.push(argument.text("/name").into());
        }
        words.push(value_of(argument));
    }
    Some(words)
}

fn remote(remote: &Value) -> Option<Vec<String>> {
    let url = remote["url"].as_str().filter(|url| url.starts_with("http"))?;
    let header =
        |it: &Value| ["--header".into(), format!("{}: {}", it.text("/name"), value_of(it))];
    let words = [url.to_owned()].into_iter().chain(required(&remote["headers"]).flat_map(header));
    (remote["type"] == "streamable-http").then(|| words.collect())
}

/// What the entry gives, or a word that stands for what the user must.
fn value_of(input: &Value) -> String {
    let given = input["value"].as_str().or(input["default"].as_str());
    given
        .map_or_else(|| input["valueHint"].as_str().unwrap_or("value").to_uppercase(), String::from)
}

fn required(inputs: &Value) -> impl Iterator<Item = &Value> {
    inputs.list("").iter().filter(|input| input["isRequired"] == true)
}
