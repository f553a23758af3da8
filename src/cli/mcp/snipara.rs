//! The program under Snipara's names: `snipara-mcp` serves MCP, and `snipara` calls its tools.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use serde_json::{Value, json};

use super::brain::{self, InstallArgs};
use super::reports::BrainReport;
use crate::brain::clients::Agent;
use crate::brain::{Client, Profile, Role, listing};
use crate::cli::common::{self, Common};
use crate::config::Layer;
use crate::index::{Index, Options};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::policy::Secrets;
use crate::terminal;
use crate::workspace::text;

const DOCUMENTS_AT_ONCE: usize = 100;

/// This project's brain, local and offline
#[derive(Parser)]
#[command(name = "snipara", version, arg_required_else_help = false)]
struct Snipara {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Parser)]
#[command(name = "snipara-mcp", version, about = "Serve this project's brain over MCP")]
struct Server {
    #[command(flatten)]
    args: brain::ServeArgs,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Write .mcp.json, and index the project
    Init {
        /// Write nothing
        #[arg(long)]
        dry_run: bool,
        /// Leave the indexing to the first query
        #[arg(long)]
        no_upload: bool,
    },
    /// Show the code, documents and memories that bear on a question
    Query {
        text: String,
        #[arg(short = 't', long, default_value_t = 2000)]
        max_tokens: u64,
    },
    /// Store a memory
    Remember {
        text: String,
        #[arg(short = 't', long = "type", default_value = "fact")]
        kind: String,
        #[arg(short, long)]
        category: Option<String>,
    },
    /// Search the memories
    Recall {
        query: String,
        #[arg(short = 't', long = "type")]
        kind: Option<String>,
        #[arg(short, long, default_value_t = 5)]
        limit: u64,
    },
    /// Add a document from outside the project
    Upload { file: PathBuf },
    /// Add the documents of a folder
    Sync {
        #[arg(default_value = ".")]
        folder: PathBuf,
        #[arg(short, long, default_value = "**/*.md")]
        pattern: String,
        /// Only list them
        #[arg(short = 'n', long)]
        dry_run: bool,
    },
    /// List the tools, or call one
    #[command(subcommand)]
    Tools(Tools),
    /// Report on the brain
    Status,
    /// Print the version
    Version,
}

#[derive(Subcommand)]
enum Tools {
    List,
    Call {
        name: String,
        /// A JSON object
        #[arg(short, long, default_value = "{}")]
        args: String,
    },
}

/// `None` when the program was started under another name.
pub fn run(arguments: &[OsString]) -> Option<Result<Exit>> {
    let outcome = match Path::new(arguments.first()?).file_stem()?.to_str()? {
        "snipara-mcp" => Server::try_parse_from(arguments).map(|it| {
            it.common.start_log()?;
            brain::run(brain::Command::Serve(it.args), &it.common)
        }),
        "snipara" => Snipara::try_parse_from(arguments)
            .map(|it| dispatch(it.command, &it.common).map(|()| Exit::Done)),
        _ => return None,
    };
    Some(outcome.unwrap_or_else(|error| Ok(crate::cli::unparsed(&error).map(|()| Exit::Done)?)))
}

fn dispatch(command: Command, common: &Common) -> Result<()> {
    common.start_log()?;
    match command {
        Command::Init { dry_run, no_upload } => {
            brain::install(
                &InstallArgs {
                    client: Agent::Claude,
                    dry_run,
                    stop_hook: false,
                    profile: Profile::Core,
                },
                common,
            )?;
            if !dry_run && !no_upload {
                let index = Index::of(&common.project(Layer::default())?, Options::default())?;
                terminal::progress(&format!(
                    "indexed {} files; nothing left this machine",
                    index.paths().count()
                ));
            }
        }
        Command::Query { text, max_tokens } => {
            let arguments = json!({"query": text, "max_tokens": max_tokens, "include_answer_pack": common.json});
            let found = call(common, Role::Reader, "context_query", arguments)?;
            common.show(
                &found,
                &lines(
                    &found["sections"],
                    "## {chunk_id}\n{content}\n",
                    "nothing in the project matches",
                ),
            );
        }
        Command::Remember { text, kind, category } => {
            let report = call(
                common,
                Role::Author,
                "remember",
                json!({"text": text, "type": kind, "category": category}),
            )?;
            common.show(&report, &fill("{reason}: memory {memory_id}", &report));
        }
        Command::Recall { query, kind, limit } => {
            let found = call(
                common,
                Role::Reader,
                "recall",
                json!({"query": query, "type": kind, "limit": limit}),
            )?;
            common.show(
                &found,
                &lines(
                    &found["memories"],
                    "{memory_id}  {type}: {content}  {stale}",
                    "no memory matches",
                ),
            );
        }
        Command::Upload { file } => {
            upload(common, std::slice::from_ref(&file), file.parent().unwrap_or(&file), false)?
        }
        Command::Sync { folder, pattern, dry_run } => {
            upload(common, &matching(&folder, &pattern)?, &folder, dry_run)?
        }
        Command::Tools(Tools::List) => {
            let tools = Value::from(listing(Profile::Full));
            common.show(&BrainReport::Tools(&tools), &lines(&tools, "{name}: {description}", ""));
        }
        Command::Tools(Tools::Call { name, args }) => {
            let arguments = serde_json::from_str(&args)
                .map_err(|error| Problem::usage(format!("--args is not JSON: {error}")))?;
            let answer = call(common, Role::Reviewer, &name, arguments)?;
            common.show(&answer, &format!("{answer:#}"));
        }
        Command::Status => brain::status(common)?,
        Command::Version => {
            let version = env!("CARGO_PKG_VERSION");
            common
                .show(&BrainReport::Version(version), &format!("snipara (snapcontext) {version}"));
        }
    }
    Ok(())
}

fn call(common: &Common, role: Role, tool: &str, arguments: Value) -> Result<Value> {
    let Value::Object(arguments) = arguments else {
        return Err(Problem::usage("the arguments must be one JSON object").into());
    };
    let (brain, client) = (
        brain::open(common, Profile::Full)?,
        Client { name: "cli".into(), role, is_remote: false },
    );
    let work = brain.attend(brain.call(tool, arguments, client));
    let answer = common::block_on(common::supervise(brain.session(), work))?;
    let answer = answer.map_err(Problem::failed)?;
    Ok(serde_json::from_str(&answer)?)
}

/// `form` with each `{name}` replaced by that text field of `item`.
fn fill(form: &str, item: &Value) -> String {
    let parts = form.split(['{', '}']).enumerate();
    parts
        .map(|(at, part)| if at % 2 == 0 { part } else { item[part].as_str().unwrap_or_default() })
        .collect()
}

fn lines(items: &Value, form: &str, if_none: &str) -> String {
    let items = items.as_array().into_iter().flatten();
    let lines: Vec<String> =
        items.map(|item| fill(form, item).trim_end_matches(' ').into()).collect();
    if lines.is_empty() { if_none.into() } else { lines.join("\n") }
}

fn matching(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
    let glob = glob.map_err(|error| Problem::usage(error.to_string()))?.compile_matcher();
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(folder).sort_by_file_name(Ord::cmp).build() {
        let entry = entry?;
        if entry.file_type().is_some_and(|it| it.is_file())
            && glob.is_match(entry.path().strip_prefix(folder)?)
        {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// A file of the project goes by its path there, and any other by its path from `base`.
fn upload(common: &Common, files: &[PathBuf], base: &Path, dry_run: bool) -> Result<()> {
    let project = common.project(Layer::default())?;
    let (secrets, index) = (Secrets::of(&project)?, Index::of(&project, Options::default())?);
    let (mut documents, mut report) = (Vec::new(), Vec::new());
    for file in files {
        let unreadable = || format!("nothing was stored: cannot read {} as text", file.display());
        let real = file.canonicalize().ok().filter(|it| it.is_file()).with_context(unreadable)?;
        anyhow::ensure!(
            !secrets.is_secret(&real),
            "nothing was stored: {} holds secrets",
            file.display()
        );
        let name = real.strip_prefix(&project.root).or(file.strip_prefix(base))?;
        let path = name.to_string_lossy().replace('\\', "/");
        if index.offers(&path) || dry_run {
            let action =
                if index.offers(&path) { "served_from_the_project" } else { "would_upload" };
            report.push(json!({"path": path, "action": action}));
            continue;
        }
        let content = text::decode(&std::fs::read(&real).with_context(unreadable)?)
            .with_context(unreadable)?
            .text;
        match content.trim().is_empty() {
            true => report.push(json!({"path": path, "action": "empty"})),
            false => documents.push(json!({"path": path, "content": content})),
        }
    }
    for batch in documents.chunks(DOCUMENTS_AT_ONCE) {
        let mut stored = call(common, Role::Author, "sync_documents", json!({"documents": batch}))?;
        report.extend(serde_json::from_value::<Vec<Value>>(stored["documents"].take())?);
    }
    let report = Value::from(report);
    common.show(
        &BrainReport::Documents(&report),
        &lines(&report, "{path}: {action}", "no file matches"),
    );
    Ok(())
}
