//! `snapcontext mcp serve`, `install` and `status`

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;

use super::reports::{BrainReport, ToolCounts};
use crate::brain::clients::Agent;
use crate::brain::http::{Doors, token_file};
use crate::brain::stop_hook::StopHook;
use crate::brain::{Brain, Profile, Role};
use crate::cli::common::{self, Common};
use crate::config::Layer;
use crate::index::{Index, Options};
use crate::memory::Store;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::server::access::Site;
use crate::{brain, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve this project's code, documents and memory to other agents
    Serve(ServeArgs),
    /// Make another agent start that server
    Install(InstallArgs),
    /// Report on that server: index, memories, tools, clients and tokens
    Status,
}

#[derive(clap::Args)]
pub struct ServeArgs {
    /// Use streamable HTTP instead of stdio, at IP:PORT or a loopback PORT
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8765", value_parser = address)]
    http: Option<SocketAddr>,
    /// A further host name that HTTP clients may use
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// What the client on stdio may do; over HTTP its token decides
    #[arg(long, value_enum, default_value_t = Role::Writer, conflicts_with = "http")]
    role: Role,
    /// Which tools are listed
    #[arg(long, value_enum, env = "SNIPARA_TOOL_PROFILE", ignore_case = true, default_value_t)]
    profile: Profile,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    pub client: Agent,
    /// Show the entry, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also make Claude Code run `snapcontext prove` before it stops
    #[arg(long)]
    pub stop_hook: bool,
    /// Which tools are listed
    #[arg(long, value_enum, default_value_t)]
    pub profile: Profile,
}

pub fn run(command: Command, common: &Common) -> Result<Exit> {
    match command {
        Command::Serve(args) => serve(&args, common)?,
        Command::Install(args) => install(&args, common)?,
        Command::Status => status(common)?,
    }
    Ok(Exit::Done)
}

fn address(written: &str) -> Result<SocketAddr, &'static str> {
    match written.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => written.parse().map_err(|_| "give a port, or an address such as 127.0.0.1:8765"),
    }
}

pub fn open(common: &Common, profile: Profile) -> Result<Arc<Brain>, Problem> {
    Brain::open(
        common.project(Layer::default())?,
        profile,
        Arc::new(|text| terminal::notice(&text)),
    )
}

fn serve(args: &ServeArgs, common: &Common) -> Result<()> {
    let brain = open(common, args.profile)?;
    let work = async {
        match args.http {
            Some(address) => serve_http(&brain, address, args, common).await,
            None => {
                if terminal::Terminal::open().is_some() {
                    terminal::notice(
                        "speaking MCP on stdin; `snapcontext mcp install` sets up a client",
                    );
                }
                Ok(brain::serve_stdio(brain.clone(), args.role).await?)
            }
        }
    };
    common::block_on(common::supervise(brain.session(), brain.attend(work)))?
}

async fn serve_http(
    brain: &Arc<Brain>,
    address: SocketAddr,
    args: &ServeArgs,
    common: &Common,
) -> Result<()> {
    let listener = tokio::net::TcpListener::bind(address).await.map_err(|error| {
        Problem::failed(format!("cannot listen on {address}: {error}"))
            .hint("give --http another port")
    })?;
    let bound = listener.local_addr()?;
    let doors = Doors::open(brain, Site::new(bound, &args.allow_host))?;
    if !bound.ip().is_loopback() {
        terminal::warn("tokens and code cross the network unencrypted; put a TLS proxy in front");
    }
    let (url, (tokens, lines)) = (format!("http://{bound}/mcp"), tokens(&brain.session().project));
    common.show(&BrainReport::Serving { url: &url, tokens }, &format!("serving {url}\n{lines}"));
    Ok(doors.serve(brain, listener).await?)
}

/// The files of those that exist, as JSON and as text.
fn tokens(project: &crate::config::Project) -> (Value, String) {
    let files = Role::WITH_TOKENS.map(|role| (role.name(), token_file(project, role)));
    let files = files.iter().filter(|(_, file)| file.exists());
    let line =
        |(role, file): &(&str, std::path::PathBuf)| format!("{role}'s token: {}\n", file.display());
    (
        files.clone().map(|(role, file)| (*role, file.to_string_lossy())).collect(),
        files.map(line).collect(),
    )
}

pub fn install(args: &InstallArgs, common: &Common) -> Result<()> {
    let root = common.root()?;
    let installation = args.client.prepare(&root, args.profile)?;
    let (file, entry, changes) =
        (installation.file.display(), &installation.entry, installation.changes_anything());
    if args.stop_hook && args.client != Agent::Claude {
        return Err(Problem::usage("--stop-hook is for the client `claude`").into());
    }
    let program = entry["command"].as_str().unwrap_or_default();
    let hook = args.stop_hook.then(|| StopHook::prepare(&root, program)).transpose()?;
    let put = |changes: bool, write: &dyn Fn() -> Result<()>| match (changes, args.dry_run) {
        (false, _) => Ok("is already in"),
        (true, true) => Ok("would be written to"),
        (true, false) => write().map(|()| "was written to"),
    };
    let lead = put(changes, &|| installation.write())?;
    let mut text = format!("The server `snapcontext` {lead} {file}:\n{entry:#}");
    if let Some(hook) = &hook {
        let lead = put(hook.changes_anything(), &|| hook.write())?;
        text += &format!("\nThe stop hook {lead} {}.", hook.file.display());
    }
    let report = BrainReport::Installed {
        file: file.to_string(),
        entry,
        written: changes && !args.dry_run,
        stop_hook_file: hook.map(|hook| hook.file.display().to_string()),
    };
    common.show(&report, &text);
    Ok(())
}

pub fn status(common: &Common) -> Result<()> {
    let project = common.project(Layer::default())?;
    let store = Store::of(&project, Arc::new(|text| terminal::warn(&text)));
    let files = Index::of(&project, Options::default())?.paths().count();
    let (memories, pending) = (store.count()?, store.inbox(usize::MAX)?.len());
    let [core, full] = [Profile::Core, Profile::Full].map(|profile| brain::listing(profile).len());
    let installed = Agent::value_variants().iter().filter(|it| it.is_installed(&project.root));
    let clients: Vec<String> = installed.map(|agent| agent.name()).collect();
    let (tokens, token_lines) = tokens(&project);
    let text = format!(
        "project: {}\nindexed files: {files}\nmemories: {memories}, {pending} awaiting review\n\
         tools: {core} listed, {full} in all\ninstalled in: {}\n{token_lines}",
        project.root.display(),
        if clients.is_empty() {
            "no client; see `snapcontext mcp install`".into()
        } else {
            clients.join(", ")
        },
    );
    let report = BrainReport::Status {
        project: project.root.to_string_lossy().into_owned(),
        files,
        memories,
        pending,
        tools: ToolCounts { core, full },
        clients,
        tokens,
    };
    common.show(&report, &text);
    Ok(())
}
