//! The command line: one file per subcommand.

mod advise;
mod agent;
mod bench;
mod chat;
mod common;
mod completions;
mod context;
mod demo;
mod doctor;
mod editor;
mod explain;
mod flags;
mod gateway;
mod graph;
mod history;
mod hook;
mod init;
mod log_file;
mod manual;
mod mcp;
mod memory;
mod models;
mod permissions;
mod plan;
mod plugin;
mod preview;
mod prove;
mod reports;
mod revert;
mod review;
mod run;
mod sandbox;
mod serve;
mod set_up;
mod settings;
mod spellings;
mod summary_file;
mod tool;
mod trust;
mod update;
mod work;
mod worktree;
mod xpu;

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args as _, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::terminal;
use common::Common;

/// One screen of 80 by 24.
const HELP: &str = "\
A coding agent: finds the code, edits it, and verifies the change in a sandbox.

Usage: snapcontext [OPTIONS] \"TASK\"   Do a task; `-` reads it from stdin
       snapcontext                    Chat; --tui for the full screen
       snapcontext COMMAND            Each has its own --help; see run --help

  --test-loop          Work until a test proves the change
  --test-command CMD   The test command, when the detected one is wrong
  --plan               Split a large job into checked, committed steps
  --auto               Never prompt; refuse what would need a question
  --provider NAME, --model NAME, --local   Choose the model; see models
  --preview, --json    Show what would be sent, and stop; print JSON
  -c, --worktree NAME  Go on with the last conversation; work beside it

  demo      Watch a bug being fixed; needs no key
  init      Pick a provider, test its key and store it
  doctor    Check keys, sandbox, git, tests and language servers
  revert    Undo the last run, or one step
  prove     Judge a change by its tests, with no model; review also reads it

More: acp, advise, agent, bench, chat, completions, config, context, discord,
gateway, github, graph, history, hook, lsp, manual, mcp, memory, permissions,
plan, plugin, sandbox, serve, server, telegram, tool, trust, tui, update, work";

#[derive(Parser)]
#[command(name = "snapcontext", version, help_template = HELP, disable_help_subcommand = true)]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Undo the last run, or one step
    Revert(revert::Args),
    /// Judge a change, whoever made it; needs no model
    Prove(prove::Args),
    /// Review uncommitted work or a branch; with a task, show what would be sent
    Review(review::Args),
    /// Verdicts (status, verify) and work items
    Work(work::Args),
    /// Do a task (the default)
    Run(run::Args),
    /// Carry out a large job in checked, committed steps
    Plan(plan::Args),
    /// Review the code, and change nothing
    Advise(advise::Args),
    /// List or add roles for plans and sub-agents
    Agent(agent::Args),
    /// Show the code that a task is about; needs no model
    Context(context::Args),
    /// Talk with the agent (the default with no task)
    Chat(chat::Args),
    /// The chat on the full screen, beside its files, plan, diff and tests
    Tui(chat::Args),
    /// Be an editor's agent, over the Agent Client Protocol on stdio
    Acp(editor::AcpArgs),
    /// Be an editor's language server, on stdio
    Lsp(editor::Args),
    /// Print a man page, or write them all to a folder
    Manual(manual::Args),
    /// Serve the web page and the REST API
    Serve(serve::Args),
    /// Take tasks from Discord, Telegram and GitHub
    Gateway(gateway::Args),
    #[command(flatten)]
    Service(gateway::ServiceCommand),
    /// Watch a bug being fixed; needs no key
    Demo,
    /// Pick a provider, test its key and store it
    Init(init::Args),
    /// Check keys, sandbox, git, tests and language servers
    Doctor(doctor::Args),
    /// List the models that your keys reach, with their prices
    Models(models::Args),
    /// Say how to update this copy
    Update,
    /// Measure the editor, the whole agent, or each phase on this project
    Bench(bench::Args),
    /// Explain how a command would be run
    Sandbox(sandbox::Args),
    /// Save, list and remove rules of allow, ask and deny
    Permissions(permissions::Args),
    /// Obey this project's own settings, until they change
    Trust(trust::Args),
    /// List, search, export or clear this project's conversations
    History(history::Args),
    /// Find definitions, callers, imports and the impact of a change
    Graph(graph::Args),
    /// Keep decisions, lessons and skills for later runs
    Memory(memory::Args),
    /// Use MCP servers, or serve this project's brain to other agents
    Mcp(mcp::Args),
    /// List, add, remove or try the programs that run at the agent's events
    Hook(hook::Args),
    /// Install and manage plugins
    Plugin(plugin::Args),
    /// Call one tool by hand, through the same gate as the model
    Tool(tool::Args),
    /// Show each setting and where its value comes from
    Config(settings::Args),
    /// Print a shell completion script
    Completions(completions::Args),
}

fn dispatch(command: Command, common: &Common) -> anyhow::Result<Exit> {
    match command {
        Command::Work(args) => work::run(args, common),
        Command::Revert(args) => revert::run(args, common),
        Command::Prove(args) => prove::run(args, common),
        Command::Review(args) => review::run(args, common),
        Command::Run(args) => run::run(args, common),
        Command::Plan(args) => plan::run(args, common),
        Command::Advise(args) => advise::run(args, common),
        Command::Agent(args) => agent::run(args, common),
        Command::Context(args) => context::run(args, common),
        Command::Chat(args) => chat::run(args, terminal::View::Inline, common),
        Command::Tui(args) => chat::run(args, terminal::View::FullScreen, common),
        Command::Acp(args) => editor::acp(&args, common),
        Command::Lsp(args) => editor::lsp(&args, common),
        Command::Manual(args) => manual::run(&args, common),
        Command::Serve(args) => serve::run(args, common),
        Command::Gateway(args) => gateway::run(args, common),
        Command::Service(service) => service.run(common),
        Command::Demo => demo::run(common),
        Command::Init(args) => init::run(args, common),
        Command::Doctor(args) => doctor::run(args, common),
        Command::Models(args) => models::run(args, common),
        Command::Update => update::run(common),
        Command::Bench(args) => bench::run(args, common),
        Command::Sandbox(args) => sandbox::run(args, common),
        Command::Permissions(args) => permissions::run(args, common),
        Command::Trust(args) => trust::run(args, common),
        Command::History(args) => history::run(args, common),
        Command::Graph(args) => graph::run(args, common),
        Command::Memory(args) => memory::run(args, common),
        Command::Mcp(args) => mcp::run(args, common),
        Command::Hook(args) => hook::run(args, common),
        Command::Plugin(args) => plugin::run(args, common),
        Command::Tool(args) => tool::run(args, common),
        Command::Config(args) => settings::run(args, common),
        Command::Completions(args) => completions::run(&args),
    }
}

/// Runs one command line, reports what went wrong, and returns the exit code.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let wants_json = arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let outcome = mcp::snipara::run(&arguments).unwrap_or_else(|| {
        let Some(mut cli) = parse(arguments)? else { return Ok(Exit::Done) };
        cli.common.start_log()?;
        cli.common.enter_worktree(match cli.command {
            Command::Run(_) | Command::Chat(_) | Command::Tui(_) | Command::Plan(_) => {
                worktree::IfMissing::Create
            }
            _ => worktree::IfMissing::Fail,
        })?;
        let is_a_task = matches!(cli.command, Command::Run(_) | Command::Plan(_));
        let outcome = dispatch(cli.command, &cli.common);
        if is_a_task {
            cli.common.remind_of_worktree();
        }
        outcome
    });
    let format = if wants_json { terminal::Format::Json } else { terminal::Format::Plain };
    let code = match outcome.map_err(|error| error.downcast::<ExitWith>()) {
        Ok(exit) => exit as u8,
        Err(Ok(ExitWith(code))) => code,
        Err(Err(error)) => {
            let problem = Problem::from(error);
            terminal::report(&problem, format);
            problem.exit() as u8
        }
    };
    let is_interrupted = code == Exit::Interrupted as u8;
    crate::index::end_builds(if is_interrupted {
        Duration::ZERO
    } else {
        TIME_TO_FINISH_THE_INDEX
    });
    tracing::info!(code, "the command ended");
    let Some(problem) = terminal::lost_output() else { return code };
    terminal::report(&problem, terminal::Format::Plain);
    if code == 0 { problem.exit() as u8 } else { code }
}

const TIME_TO_FINISH_THE_INDEX: Duration = Duration::from_secs(2);

/// Ends a subcommand quietly with another program's exit code.
#[derive(Debug, thiserror::Error)]
#[error("exit code {0}")]
struct ExitWith(u8);

/// `None` when help or the version was asked for, and printed.
fn parse(arguments: Vec<OsString>) -> Result<Option<Cli>, Problem> {
    // Building the parser is most of what the version would cost.
    if matches!(&arguments[..], [_, only] if only == "--version") {
        terminal::print(concat!("snapcontext ", env!("CARGO_PKG_VERSION")));
        return Ok(None);
    }
    if let Some(cli) = parse_task(&arguments) {
        return Ok(Some(cli));
    }
    match parse_with(Cli::command(), arguments)? {
        Ok(cli) => Ok(Some(cli)),
        Err(error) => unparsed(&error).map(|()| None),
    }
}

fn parse_with(
    mut parser: clap::Command,
    arguments: Vec<OsString>,
) -> Result<Result<Cli, clap::Error>, Problem> {
    let words = spellings::canonical(arguments, &parser)?;
    if words.iter().any(|word| word.as_encoded_bytes().contains(&b'~')) {
        parser = expanding_home(parser);
    }
    let matches = parser.try_get_matches_from_mut(words);
    Ok(matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)))
}

/// Makes every argument that is a path take `~/`.
fn expanding_home(mut command: clap::Command) -> clap::Command {
    use clap::builder::{PathBufValueParser, TypedValueParser, ValueParser};
    for subcommand in command.get_subcommands_mut() {
        *subcommand = expanding_home(std::mem::take(subcommand));
    }
    command.mut_args(|argument| {
        if argument.get_value_parser().type_id() != ValueParser::path_buf().type_id() {
            return argument;
        }
        let expand = |path: std::path::PathBuf| crate::platform::expand_home(path);
        argument.value_parser(PathBufValueParser::new().map(expand))
    })
}

/// Reads a plain task without defining the other commands, which takes milliseconds. A sentence
/// as the first operand shows that none of them was meant.
fn parse_task(arguments: &[OsString]) -> Option<Cli> {
    let first = arguments.get(1)?.to_str()?;
    if first != "run" && Command::has_subcommand(first) {
        return None;
    }
    let run = run::Args::augment_args(clap::Command::new("run"));
    let parser = Common::augment_args(clap::Command::new("snapcontext")).args_override_self(true);
    let cli = parse_with(parser.subcommand(run), arguments.to_vec()).ok()?.ok()?;
    matches!(&cli.command, Command::Run(run) if run.is_a_sentence()).then_some(cli)
}

/// Prints the help or the version, if that is what stopped the parser.
fn unparsed(error: &clap::Error) -> Result<(), Problem> {
    if error.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return Err(Problem::usage(format!(
            "the command is incomplete\n\n{}",
            error.to_string().trim()
        )));
    }
    if error.use_stderr() {
        return Err(Problem::usage(error.to_string().trim().trim_start_matches("error: ")));
    }
    terminal::print_with(|| error.print());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_names_every_subcommand() {
        let words: Vec<&str> = HELP.split([' ', ',', '.', '\n']).collect();
        for command in Cli::command().get_subcommands() {
            assert!(words.contains(&command.get_name()), "{}", command.get_name());
        }
    }
}
