//! The slash commands, in one table that feeds completion, `/help` and dispatch.

use serde_json::json;

use super::attach::as_typed;
use super::custom::{self, Custom};
use super::{Chat, Choice, Shown};
use crate::config::nearest;
use crate::memory::SKILL_FILE;
use crate::platform::problem::Problem;
use crate::policy::Mode;
use crate::run::Until;
use crate::run::server_loop::{ONLY_ERRORS, Pace};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Command {
    Add,
    Advise,
    AdviseDeeply,
    Clear,
    Compact,
    Context,
    Copy,
    Cost,
    Deps,
    Diff,
    Drop,
    Edit,
    Effort,
    Exit,
    Explore,
    Export,
    Fix,
    Fork,
    Graph,
    Help,
    History,
    Image,
    Jobs,
    Init,
    Login,
    Mcp,
    Memory,
    Mode,
    Model,
    Permissions,
    Plan,
    Plugin,
    Prove,
    Provider,
    Read,
    Rename,
    Resume,
    Review,
    Rewind,
    Run,
    Save,
    Search,
    Select,
    Server,
    Status,
    Test,
    Tool,
    Tools,
    Undo,
    Vim,
}

/// The names, ours first; the argument, in brackets where it is optional; and what it does.
const COMMANDS: &[(Command, &[&str], &str, &str)] = &[
    (Command::Help, &["help", "ayuda"], "", "List the commands and keys"),
    (Command::Model, &["model"], "[NAME]", "Switch the model, and keep the conversation"),
    (Command::Effort, &["effort"], "[LEVEL]", "Set how hard the model thinks"),
    (Command::Context, &["context", "files", "archivos"], "", "Show what fills the window"),
    (Command::Add, &["add"], "FILES", "Keep files, folders or globs in context"),
    (Command::Drop, &["drop"], "[FILES]", "Stop keeping them"),
    (Command::Plan, &["plan"], "[TASK]", "Plan mode; or plan a task, and run it in steps"),
    (Command::Fix, &["fix"], "TASK", "Work until the tests pass"),
    (Command::Server, &["server"], "[TASK]", "Work until the dev server is clean"),
    (Command::Test, &["test"], "[COMMAND]", "Run the tests"),
    (Command::Prove, &["prove"], "", "Judge the uncommitted changes by their tests"),
    (Command::Jobs, &["jobs"], "[stop ID|open PORT]", "List or stop background commands"),
    (Command::Diff, &["diff"], "", "Show what this chat has changed"),
    (Command::Undo, &["undo"], "[files|conversation]", "Take back the last turn"),
    (Command::Rewind, &["rewind"], "[TURN]", "Go back to an earlier turn"),
    (Command::Compact, &["compact"], "[FOCUS]", "Summarise the conversation to free the window"),
    (Command::Cost, &["cost"], "", "Show tokens and cost so far"),
    (Command::Resume, &["resume"], "[NAME]", "Go on with an earlier conversation"),
    (Command::Rename, &["rename"], "NAME", "Name this conversation"),
    (Command::Fork, &["fork"], "[NAME]", "Go on in a copy of this conversation"),
    (Command::Clear, &["clear", "new", "limpiar"], "", "Start a new conversation"),
    (Command::Mode, &["mode"], "[ask|edits|plan|read-only]", "Choose what goes ahead unasked"),
    (Command::Permissions, &["permissions"], "[RULE]", "List, save or remove rules"),
    (Command::Status, &["status"], "", "Show the project, model and set-up in use"),
    (Command::Init, &["init"], "", "Write the project's instructions"),
    (Command::Login, &["login"], "", "Set a provider up, with its key"),
    (Command::Copy, &["copy"], "[code]", "Copy the last reply, or its last code"),
    (Command::Export, &["export"], "[FILE]", "Write this conversation as Markdown"),
    (Command::Vim, &["vim"], "", "Switch vi's keys on or off"),
    (Command::Image, &["image"], "[FILE]", "Attach an image, or the clipboard's"),
    (Command::Provider, &["provider"], "[NAME]", "Switch the provider"),
    (Command::Select, &["select", "seleccion"], "QUERY", "Add the files that rank best"),
    (
        Command::Review,
        &["review"],
        "[--base REV|TASK]",
        "Review the change, or show the files for a task",
    ),
    (Command::Read, &["read"], "FILE", "Print a file"),
    (Command::Edit, &["edit"], "FILE", "Open a file in your editor"),
    (Command::Run, &["run"], "COMMAND", "Run a command, as ! does"),
    (Command::Explore, &["explore"], "PATTERN", "Search the project's text"),
    (Command::Search, &["search", "buscar"], "QUERY", "Search the code by meaning"),
    (Command::Graph, &["graph", "grafo"], "NAME", "Show what is near a symbol or file"),
    (Command::Deps, &["deps", "dependencias"], "FILE", "Show a file's imports and importers"),
    (
        Command::Advise,
        &["advise", "asesor", "sugerir"],
        "",
        "Survey the code for things to improve",
    ),
    (
        Command::AdviseDeeply,
        &["security", "seguridad", "performance", "rendimiento"],
        "",
        "The same, with security and performance",
    ),
    (Command::Memory, &["memory", "claude"], "", "Show the project's instructions"),
    (Command::History, &["history", "historial"], "", "List earlier conversations"),
    (Command::Save, &["save"], "", "Say where this conversation is stored"),
    (Command::Tools, &["tools"], "", "List the tools"),
    (Command::Tool, &["tool"], "NAME [ARGUMENTS]", "Call a tool by hand"),
    (Command::Mcp, &["mcp"], "", "Connect to the MCP servers, and list their tools and prompts"),
    (
        Command::Plugin,
        &["plugin", "plugins"],
        "[PLUGIN.TOOL JSON]",
        "List the plugins, or call a tool",
    ),
    (Command::Exit, &["exit", "quit", "salir"], "", "Leave"),
];

const KEYS: &str = "\
| Key | |
|---|---|
| `Enter` | Send; while the agent works, steer its next step |
| `Ctrl-J`, `\\ Enter` | New line |
| `Esc` | Interrupt, and keep the conversation |
| `Esc Esc` | Go back to an earlier turn |
| `Shift-Tab` | Ask, accept edits, plan, or read-only |
| `Ctrl-B` | Move the running command to the background |
| `@` | Attach a file, symbol or image |
| `!`, `!!` | Run a command in the sandbox, or on your machine |
| `Up`, `Ctrl-R` | Recall or search earlier messages |
| `Ctrl-V` | Attach the clipboard's image |
| `Ctrl-G` | Write the message in your editor |
| `Ctrl-O` | Expand the last turn's tool calls and diffs |
| `Ctrl-T` | Switch between inline and full screen |
| `Ctrl-D` | Leave |
";

/// A command's name and the rest of its line. A path, such as `/usr/bin`, is not one.
fn split(line: &str) -> Option<(String, &str)> {
    let line = line.strip_prefix('/')?;
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    (!name.contains(['/', '*'])).then(|| (name.to_lowercase(), rest.trim()))
}

pub(super) fn is_built_in(name: &str) -> bool {
    find(name).is_some()
}

fn find(name: &str) -> Option<(Command, &'static str)> {
    COMMANDS.iter().find(|it| it.1.contains(&name)).map(|it| (it.0, it.2))
}

pub fn is_command(line: &str) -> bool {
    line.starts_with('!') || split(line).is_some()
}

/// Whether it leaves the conversation or opens a file, which an editor does its own way.
pub fn needs_its_own_screen(line: &str) -> bool {
    let command = split(line).and_then(|(name, _)| find(&name));
    use Command::{Clear, Copy, Edit, Exit, Fork, Login, Resume, Vim};
    let rewinds_in_a_fork =
        matches!(command, Some((Command::Rewind, _))) && line.trim_end().ends_with("fork");
    matches!(command, Some((Clear | Copy | Edit | Exit | Fork | Login | Resume | Vim, _)))
        || rewinds_in_a_fork
}

/// What follows `/jobs`.
pub(super) fn for_jobs(line: &str) -> Option<&str> {
    split(line).filter(|(name, _)| matches!(find(name), Some((Command::Jobs, _)))).map(|it| it.1)
}

pub(super) fn is_exit(line: &str) -> bool {
    split(line).and_then(|(name, _)| find(&name)).is_some_and(|(it, _)| it == Command::Exit)
}

impl Chat {
    pub(super) async fn dispatch(&mut self, line: &str) -> Result<(), Problem> {
        if let Some(command) = line.strip_prefix('!') {
            return self.shell(command).await;
        }
        let Some((name, rest)) = split(line) else { return self.turn(line, Until::Replied).await };
        match find(&name) {
            Some((_, takes)) if rest.is_empty() && takes.starts_with(char::is_alphabetic) => {
                Err(Problem::usage(format!("/{name} needs more: /{name} {takes}")))
            }
            Some((_, "")) if !rest.is_empty() => {
                Err(Problem::usage(format!("/{name} takes nothing")))
            }
            Some((command, _)) => self.run(command, rest).await,
            None => {
                let task = match self.server_prompt(&name, rest).await? {
                    Some(task) => task,
                    None => self.custom(&name)?.expand(rest),
                };
                self.turn(&task, Until::Replied).await
            }
        }
    }

    async fn run(&mut self, command: Command, rest: &str) -> Result<(), Problem> {
        let target = rest.trim_start_matches('@').trim_matches('"');
        let session = self.session().clone();
        let file = || as_typed(&session, target);
        match command {
            Command::Add => self.add(rest).await?,
            Command::Advise => self.advise(false).await?,
            Command::AdviseDeeply => self.advise(true).await?,
            Command::Clear => self.clear(),
            Command::Compact => self.compact(rest).await?,
            Command::Context => self.context().await?,
            Command::Copy => self.copy(rest).await?,
            Command::Cost => self.cost(),
            Command::Deps => {
                let question =
                    json!({"operation": "imports", "target": file(), "direction": "both"});
                self.use_tool("code_graph", question).await?;
            }
            Command::Diff => match self.changes.diff(self.session()).await {
                diff if diff.is_empty() => self.report.note("This chat has changed nothing."),
                diff => self.report.show(Shown::Diff(diff)),
            },
            Command::Drop => self.drop_files(rest)?,
            Command::Edit => self.edit(&file())?,
            Command::Effort => self.set_effort(rest).await?,
            Command::Exit => self.handle.close(),
            Command::Explore => self.use_tool("search", json!({"pattern": rest})).await?,
            Command::Export => self.export(target)?,
            Command::Fix => self.turn(rest, Until::TestsPass).await?,
            Command::Fork => self.fork(rest).await?,
            Command::Graph => {
                let question = json!({"operation": "neighbors", "target": target});
                self.use_tool("code_graph", question).await?;
            }
            Command::Help => self.help(),
            Command::History => self.history()?,
            Command::Image if rest.is_empty() => self.attach_clipboard().await?,
            Command::Image => self.image(target)?,
            Command::Init => self.write_instructions().await?,
            Command::Login => self.log_in().await?,
            Command::Jobs => self.jobs(rest).await?,
            Command::Mcp => self.list_servers().await?,
            Command::Memory => self.memory(),
            Command::Mode => self.switch_mode(rest)?,
            Command::Model => self.switch_model(rest).await?,
            Command::Plan => self.plan(rest).await?,
            Command::Permissions => self.permissions(rest).await?,
            Command::Plugin => self.plugin(rest).await?,
            Command::Prove => self.prove().await?,
            Command::Provider => self.switch_provider(rest).await?,
            Command::Read => self.use_tool("read_file", json!({"path": file()})).await?,
            Command::Rename => {
                let name = self.rename(rest)?;
                self.report.note(format!("This conversation is now `{name}`."));
            }
            Command::Resume => self.resume(rest).await?,
            Command::Review if rest.is_empty() || rest.starts_with("--") => {
                Box::pin(self.review_change(rest)).await?;
            }
            Command::Review => self.review(rest).await?,
            Command::Rewind => self.rewind(rest).await?,
            Command::Run => self.shell(rest).await?,
            Command::Save => self.save(),
            Command::Search => self.use_tool("semantic_search", json!({"query": rest})).await?,
            Command::Select => self.select(rest).await?,
            Command::Server => {
                let task = if rest.is_empty() { ONLY_ERRORS } else { rest };
                self.turn(task, Until::ServerIsClean(Pace::Automatic)).await?;
            }
            Command::Status => self.show_status(),
            Command::Test => self.test(rest).await?,
            Command::Tool => self.tool_by_name(rest).await?,
            Command::Tools => self.list_tools(),
            Command::Undo => self.undo(rest).await?,
            Command::Vim => self.report.send(super::Update::ToggleVim),
        }
        Ok(())
    }

    fn custom(&self, name: &str) -> Result<Custom, Problem> {
        let files = custom::files(self.session());
        if let Some(file) = files.get(name) {
            let custom = Custom::read(file)?;
            for unmet in &custom.unmet {
                self.session().notify_once(format!("/{name}: {unmet}"));
            }
            let mut skills = self.session().skills().usable();
            return Ok(match skills.find(|skill| skill.folder.join(SKILL_FILE) == *file) {
                Some(skill) => {
                    custom.of_skill(&skill.name, &self.session().workspace.name_of(&skill.folder))
                }
                None => custom,
            });
        }
        let names = COMMANDS.iter().map(|it| it.1[0]).chain(files.keys().map(String::as_str));
        let guess = nearest(name, names).map(|meant| format!("; did you mean /{meant}?"));
        Err(Problem::usage(format!("unknown command /{name}{}", guess.unwrap_or_default()))
            .hint("/help lists them; start with a space to send it as a message"))
    }

    fn switch_mode(&self, name: &str) -> Result<(), Problem> {
        match name {
            "" => self.handle.cycle_mode(),
            "ask" => self.handle.set_mode(Mode::ConfirmEdits),
            "edits" => self.handle.set_mode(Mode::AcceptEdits),
            "plan" => self.handle.set_mode(Mode::Plan),
            "read-only" => self.handle.set_mode(Mode::ReadOnly),
            _ => return Err(Problem::usage("the modes are ask, edits, plan and read-only")),
        }
        self.describe_mode();
        Ok(())
    }

    pub(super) fn describe_mode(&self) {
        self.report.note(match self.handle.mode() {
            Mode::ConfirmEdits => "Each edit needs your approval.",
            Mode::AcceptEdits => "Edits go ahead unasked.",
            Mode::ReadOnly => "Nothing can be changed.",
            Mode::Plan => "Plan mode: nothing changes until you approve a plan. /plan leaves it.",
        });
    }

    pub(super) fn command_choices(&self) -> Vec<Choice> {
        let choice = |name: &str, takes: &str, what: &str| {
            Choice::new(format!("/{name} {takes}").trim_end(), what, format!("/{name}"))
        };
        let own = custom::files(self.session());
        let own = own.into_iter().map(|(name, file)| match Custom::read(&file) {
            Ok(custom) => choice(&name, &custom.takes, &custom.description),
            Err(problem) => choice(&name, "", &problem.message),
        });
        COMMANDS
            .iter()
            .map(|(_, names, takes, what)| choice(names[0], takes, what))
            .chain(own)
            .chain(
                self.server_prompts()
                    .iter()
                    .map(|it| choice(&it.command, &it.prompt.usage(), &it.prompt.description)),
            )
            .collect()
    }

    fn help(&self) {
        let choices = self.command_choices();
        let cell = |text: &str| text.replace('|', "\\|");
        let rows =
            choices.iter().map(|it| format!("| `{}` | {} |\n", cell(&it.label), cell(&it.detail)));
        let rows: String = rows.collect();
        self.report.show(Shown::Markdown(format!("| Command | |\n|---|---|\n{rows}\n{KEYS}")));
        self.report.send(super::Update::Commands(choices));
    }
}
