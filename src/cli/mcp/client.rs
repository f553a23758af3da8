//! `snapcontext mcp add|list|remove|search|login|logout`

use std::process::Stdio;

use futures_util::future::join_all;
use serde_json::{Map, json};
use tokio_util::sync::CancellationToken;

use super::reports::{ClientReport, ServerEntry, ServerStatus};
use crate::cli::common::{Common, block_on};
use crate::cli::doctor::Check;
use crate::config::{Layer, Project, nearest};
use crate::mcp::{Entry, Origin, Server, Servers, Transport, files, login, registry};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::terminal;
use crate::tools::server_tools;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a server: a command with its arguments, or an address
    Add(Add),
    /// Connect to each server, show its tools and remember them
    List,
    /// Remove a server
    Remove {
        name: String,
        /// From the project's files, and not from yours
        #[arg(long)]
        project: bool,
    },
    /// Look for servers in the MCP registry
    Search {
        term: String,
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
    /// Log in to a remote server, with OAuth
    Login {
        name: String,
        /// Only print the address to open
        #[arg(long)]
        no_browser: bool,
    },
    /// Forget the login to a remote server
    Logout { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    /// Its tools will be called mcp_NAME_TOOL
    name: String,
    /// The program to run, or the http(s) address
    target: String,
    /// Every word after the program is its own, so options go before it
    args: Vec<String>,
    /// A variable for the program; ${NAME} in it is filled in at each start
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header for the address; ${NAME} in it is filled in at each start
    #[arg(long, value_name = "'NAME: VALUE'")]
    header: Vec<String>,
    /// Write it to the project's .mcp.json
    #[arg(long)]
    project: bool,
}

pub fn run(command: Command, common: &Common) -> anyhow::Result<Exit> {
    let project = common.project(Layer::default())?;
    match command {
        Command::Add(server) => add(&server, &project, common)?,
        Command::List => return list(&project, common),
        Command::Remove { name, project: shared } => remove(&name, shared, &project, common)?,
        Command::Search { term, limit } => {
            let found = block_on(registry::search(&term, limit.into(), &project.settings.model))??;
            let text: Vec<String> = found.iter().map(describe_listing).collect();
            let text = if found.is_empty() {
                format!("No server matches `{term}`.")
            } else {
                text.join("\n\n")
            };
            common.show(&ClientReport::Found(&found), &text);
        }
        Command::Login { name, no_browser } => {
            let servers = Servers::of(&project);
            let Transport::Http(remote) = &named(&servers, &name)?.definition.transport else {
                return Err(not_remote(&name).into());
            };
            let show = |link: &str| {
                terminal::progress(&format!("Open this address to log in:\n{link}"));
                if !no_browser {
                    open_in_browser(link);
                }
            };
            block_on(login::log_in(&project.home, remote, &show))??;
            common.show(
                &ClientReport::Login { name: &name, logged_in: true },
                &format!("Logged in to {name}."),
            );
        }
        Command::Logout { name } => {
            let servers = Servers::of(&project);
            let Transport::Http(remote) = &named(&servers, &name)?.definition.transport else {
                return Err(not_remote(&name).into());
            };
            let text = match login::log_out(&project.home, &remote.url)? {
                true => format!("Logged out of {name}."),
                false => format!("There was no login to {name}."),
            };
            common.show(&ClientReport::Login { name: &name, logged_in: false }, &text);
        }
    }
    Ok(Exit::Done)
}

fn add(server: &Add, project: &Project, common: &Common) -> Result<(), Problem> {
    let Add { name, target, args, env, header, .. } = server;
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        return Err(Problem::usage(format!("{name:?} cannot name a server"))
            .hint("use letters, digits, dots, hyphens and underscores"));
    }
    let is_remote = target.contains("://");
    let mut written = match is_remote {
        true if args.is_empty() && env.is_empty() => json!({"type": "http", "url": target}),
        true => return Err(Problem::usage("an address takes --header, but no arguments or --env")),
        false if header.is_empty() => json!({"command": target, "args": args}),
        false => return Err(Problem::usage("a command takes --env, but no --header")),
    };
    for (key, given, mark) in [("env", env, '='), ("headers", header, ':')] {
        let pair = |text: &String| match text.split_once(mark) {
            Some((name, value)) if !name.trim().is_empty() => {
                Ok((name.trim().into(), if is_remote { value.trim() } else { value }.into()))
            }
            _ => Err(Problem::usage(format!("each of the {key} must be written NAME{mark}VALUE"))),
        };
        if !given.is_empty() {
            written[key] = given.iter().map(pair).collect::<Result<Map<_, _>, _>>()?.into();
        }
    }
    let [shared, _] = files::of_project(&project.root);
    let (file, origin) = match server.project {
        true => (shared, Origin::Project),
        false => (files::of_user(&project.home), Origin::User),
    };
    let entry = Entry { name: name.clone(), origin, written };
    match entry.definition(project) {
        Ok(definition) => terminal::progress(&format!("{name}: {}", definition.shown)),
        // The variable may be set by the time that the server is used.
        Err(fault) if entry.written.to_string().contains("${") => terminal::warn(&fault.message),
        Err(fault) => return Err(fault),
    }
    let replaced = files::set(&project.home, &file, name, Some(entry.written))?;
    let verb = if replaced { "Replaced" } else { "Added" };
    let first = if server.project { "`snapcontext trust`, then " } else { "" };
    common.show(
        &ClientReport::Added { name, file: &file, replaced },
        &format!(
            "{verb} {name} in {}. Run {first}`snapcontext mcp list` to try it.",
            file.display()
        ),
    );
    Ok(())
}

fn remove(name: &str, shared: bool, project: &Project, common: &Common) -> Result<(), Problem> {
    let candidates = match shared {
        true => files::of_project(&project.root).into(),
        false => vec![files::of_user(&project.home)],
    };
    let mut changed = Vec::new();
    for file in candidates {
        changed.extend(files::set(&project.home, &file, name, None)?.then_some(file));
    }
    let Some(file) = changed.first() else {
        let whose = if shared { "the project's" } else { "your" };
        return Err(Problem::failed(format!("there is no server `{name}` among {whose} servers"))
            .hint(
                "`snapcontext mcp list` shows where each comes from; --project removes a project's",
            ));
    };
    common.show(
        &ClientReport::Removed { name, file },
        &format!("Removed {name} from {}.", file.display()),
    );
    Ok(())
}

/// A server that fails is reported and is no failure of the listing. Broken settings are.
fn list(project: &Project, common: &Common) -> anyhow::Result<Exit> {
    let servers = Servers::of(project);
    block_on(connect(&servers))?.ok_or_else(Problem::interrupted)?;
    let (mut rows, mut lines) = (Vec::new(), Vec::new());
    for server in &servers.all {
        let (definition, catalog) = (&server.definition, server.catalog().unwrap_or_default());
        let (name, origin, failure) =
            (&definition.name, definition.origin.to_string(), server.failure());
        lines.push(format!("{name} ({origin}): {}", definition.shown));
        lines.extend(failure.iter().map(|it| format!("  failed: {}", it.replace('\n', "\n    "))));
        let mut tools = Vec::new();
        for spec in server_tools(server).iter().map(|tool| tool.spec()) {
            let summary = spec.description.trim().lines().next().unwrap_or_default();
            lines.push(format!("  {}  {summary:.70}", spec.name));
            tools.push(spec);
        }
        rows.push(ServerEntry::Started {
            name: name.clone(),
            origin,
            target: definition.shown.clone(),
            status: if failure.is_some() { ServerStatus::Failed } else { ServerStatus::Connected },
            error: failure,
            protocol: catalog.protocol.clone(),
            tools,
            prompts: catalog.prompts.iter().map(|it| it.name.clone()).collect(),
        });
    }
    for Entry { name, origin, .. } in &servers.disabled {
        lines.push(format!("{name} ({origin}): disabled"));
        rows.push(ServerEntry::NotStarted {
            name: name.clone(),
            origin: origin.to_string(),
            status: ServerStatus::Disabled,
        });
    }
    for name in untrusted(project) {
        lines.push(format!("{name} (project): not started; run `snapcontext trust` first"));
        rows.push(ServerEntry::NotStarted {
            name,
            origin: "project".into(),
            status: ServerStatus::Untrusted,
        });
    }
    if lines.is_empty() && servers.faults.is_empty() {
        lines.push(
            "There are no MCP servers. Add one with `snapcontext mcp add NAME COMMAND`.".into(),
        );
    }
    servers.faults.iter().for_each(|fault| terminal::report(fault, terminal::Format::Plain));
    let errors: Vec<&str> = servers.faults.iter().map(|fault| fault.message.as_str()).collect();
    common.show(&ClientReport::List { servers: rows, errors: &errors }, &lines.join("\n"));
    Ok(if errors.is_empty() { Exit::Done } else { Exit::Usage })
}

fn untrusted(project: &Project) -> Vec<String> {
    let shared = project.untrusted_extensions().into_iter().map(|name| project.root.join(name));
    let shared = shared.filter(|file| files::of_project(&project.root).contains(file));
    shared.filter_map(|file| files::listed_in(&file).ok()).flatten().map(|(name, _)| name).collect()
}

/// Asks all servers at once, and leaves none running. `None` after an interrupt.
async fn connect(servers: &Servers) -> Option<()> {
    let cancel = CancellationToken::new();
    let signals = terminal::cancel_on_signal(cancel.clone());
    let asked = join_all(servers.all.iter().map(|server| server.ask_catalog()));
    let answered = cancel.run_until_cancelled(asked).await.map(drop);
    servers.close().await;
    signals.abort();
    answered
}

pub async fn server_checks(project: &Project) -> Vec<Check> {
    const NAME: &str = "mcp server";
    let servers = Servers::of(project);
    if !servers.all.is_empty() && connect(&servers).await.is_none() {
        return vec![Check::warning(NAME, "interrupted", "run `snapcontext mcp list`")];
    }
    let check = |server: &std::sync::Arc<Server>| match server.failure() {
        None => Check::ok(
            NAME,
            format!("{}: {} tools", server.definition.name, server_tools(server).len()),
        ),
        Some(failure) => Check::warning(
            NAME,
            failure.lines().next().unwrap_or_default().trim_end_matches("; its stderr ends:"),
            "`snapcontext mcp list` shows what it printed",
        ),
    };
    let fault =
        |it: &Problem| Check::warning(NAME, &it.message, it.hint.clone().unwrap_or_default());
    servers.all.iter().map(check).chain(servers.faults.iter().map(fault)).collect()
}

fn named<'a>(servers: &'a Servers, name: &str) -> Result<&'a Server, Problem> {
    let found = servers.all.iter().find(|server| server.definition.name == name);
    found.map(|server| &**server).ok_or_else(|| {
        let guess = nearest(name, servers.all.iter().map(|server| &*server.definition.name));
        let guess = guess.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        Problem::usage(format!("there is no usable server `{name}`{guess}"))
            .hint("`snapcontext mcp list` shows the servers and what is wrong with them")
    })
}

fn not_remote(name: &str) -> Problem {
    Problem::usage(format!("`{name}` is a local program, and has no login"))
        .hint("give it its keys under \"env\"")
}

fn describe_listing(listing: &registry::Listing) -> String {
    let registry::Listing { name, version, description, repository, deprecated, add } = listing;
    let mark = if *deprecated { " (deprecated)" } else { "" };
    let details = [description].into_iter().chain(repository).chain(add);
    details.fold(format!("{name} {version}{mark}"), |text, line| format!("{text}\n  {line}"))
}

/// The address has been printed, so a machine with no browser loses nothing.
fn open_in_browser(link: &str) {
    let (program, first): (_, &[&str]) = match std::env::consts::OS {
        "macos" => ("open", &[]),
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        _ => ("xdg-open", &[]),
    };
    let mut opener = std::process::Command::new(program);
    opener.args(first).arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || opener.status());
}
