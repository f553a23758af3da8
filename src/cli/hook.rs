//! `snapcontext hook`

use std::sync::Arc;

use serde_json::{Value, json};

use super::common::{self, Common};
use super::reports::{HookEntry, HookReport};
use crate::config::{Layer, Project};
use crate::hooks::{Event, Hook, HookFile, Hooks, Program};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::plugins::Plugins;
use crate::provider::ToolCall;
use crate::session::Attendance;
use crate::terminal;
use crate::tools::HookRunner;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the hooks, in the order that they run (the default)
    List,
    /// Run a command at an event, with the event as JSON on its stdin
    Add(Add),
    /// Remove a hook, by its number in the list or by its command
    Remove { which: String },
    /// Run an event's hooks and show what they say; the action itself is not taken
    Test {
        event: String,
        /// For a tool's event, the tool and its arguments as JSON; else the event's fields
        #[arg(num_args = 0..=2, value_name = "TOOL|JSON")]
        details: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Add {
    /// Such as before_tool_use, after_tool_use or PreToolUse
    event: String,
    /// A shell command, in quotes
    command: String,
    /// Only for these tools: names joined by `|`, or a regex
    #[arg(long, value_name = "TOOLS")]
    matcher: Option<String>,
    /// [default: 30]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// The highest runs first [default: 0]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    priority: Option<i64>,
    /// What a crash of the hook does to the action [default: block]
    #[arg(long, value_parser = ["block", "continue"])]
    on_error: Option<String>,
    /// Keep it in the project, not in your own folder
    #[arg(long)]
    project: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = common.project(Layer::default())?;
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&project, common)?,
        Action::Add(new) => add(new, &project, common)?,
        Action::Remove { which } => remove(&which, &project, common)?,
        Action::Test { event, details } => return test(&event, &details, project, common),
    }
    Ok(Exit::Done)
}

/// Says which of the project's own files are left out of a listing.
pub(super) fn warn_of_distrust(project: &Project) {
    let ignored = project.untrusted_extensions().join(", ");
    if !ignored.is_empty() {
        terminal::warn(&format!("ignored until you run `snapcontext trust`: {ignored}"));
    }
}

fn load(project: &Project) -> Result<Hooks, Problem> {
    let plugins = Plugins::load(project);
    let hooks = Hooks::load(project, &plugins)?;
    plugins.faults.iter().chain(&hooks.remarks).for_each(|remark| terminal::warn(remark));
    warn_of_distrust(project);
    Ok(hooks)
}

fn event_named(name: &str) -> Result<Event, Problem> {
    let all = || Event::names().collect::<Vec<_>>().join(", ");
    Event::named(name).map_err(|it| Problem::usage(it).hint(format!("the events are: {}", all())))
}

pub(super) fn describe(hook: &Hook) -> String {
    let tools = Some(&hook.matcher.text).filter(|text| !text.is_empty());
    let tools = tools.map(|text| format!(" [{}]", text.escape_debug())).unwrap_or_default();
    let condition = hook.matcher.condition.as_ref().map(|it| format!(" if {}", it.escape_debug()));
    let condition = condition.unwrap_or_default();
    format!("{}{tools}{condition}: {}", hook.event, hook.program.to_string().replace('\n', "\\n"))
}

fn report(hook: &Hook) -> HookEntry<'_> {
    HookEntry {
        event: hook.event.name(),
        matcher: &hook.matcher.text,
        condition: hook.matcher.condition.as_deref(),
        command: hook.program.to_string(),
        timeout: hook.timeout.as_secs_f64(),
        priority: hook.priority,
        blocks_on_error: hook.is_guard,
        file: hook.origin.file.to_string_lossy().into_owned(),
    }
}

fn list(project: &Project, common: &Common) -> Result<(), Problem> {
    let hooks = load(project)?.all;
    if !project.settings.plugins.run_hooks {
        terminal::warn("no hook runs, since `run_hooks` is false");
    }
    let line = |(hook, number): (&Hook, usize)| match &hook.program {
        Program::Script(_) => format!("{number}  {}\n", describe(hook)),
        _ => format!("{number}  {}  ({})\n", describe(hook), hook.origin.file.display()),
    };
    let text = match hooks.is_empty() {
        true => "No hooks. Add one with `snapcontext hook add EVENT COMMAND`.".into(),
        false => hooks.iter().zip(1..).map(line).collect::<String>(),
    };
    common.show(&HookReport::Hooks(hooks.iter().map(report).collect()), &text);
    Ok(())
}

fn add(new: Add, project: &Project, common: &Common) -> Result<(), Problem> {
    let event = event_named(&new.event)?;
    if new.matcher.is_some() && !event.concerns_a_tool() && event != Event::SubagentStop {
        return Err(Problem::usage(format!("{event} concerns no tool, so it takes no --matcher")));
    }
    let mut handler = json!({"type": "command", "command": new.command, "timeout": new.timeout,
        "priority": new.priority, "on_error": new.on_error});
    handler.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    let path = &Hooks::files(project)[usize::from(new.project)];
    let mut file = HookFile::open(path.clone())?;
    let is_new = file.add(&new.event, new.matcher.as_deref(), handler);
    file.save()?;
    let said = if is_new { "Added to" } else { "It is already in" };
    let saved =
        HookReport::Added { event: event.name(), file: &path.to_string_lossy(), added: is_new };
    common.show(&saved, &format!("{said} {}.", path.display()));
    warn_of_distrust(project);
    Ok(())
}

fn remove(which: &str, project: &Project, common: &Common) -> Result<(), Problem> {
    let hooks = load(project)?.all;
    let is_it = |(hook, number): &(&Hook, usize)| {
        number.to_string() == which || hook.program.to_string() == which
    };
    let hook = match hooks.iter().zip(1..).filter(is_it).collect::<Vec<_>>()[..] {
        [(hook, _)] => hook,
        ref found => {
            let count = if found.is_empty() { "no hook is" } else { "several hooks are" };
            return Err(Problem::usage(format!("{count} `{which}`"))
                .hint("give its number in `snapcontext hook list`"));
        }
    };
    let path = &hook.origin.file;
    if hook.origin.plugin.is_some() {
        return Err(Problem::usage(format!("a plugin brings that hook, in {}", path.display()))
            .hint("use `snapcontext plugin disable NAME`"));
    }
    let text = if let Program::Script(script) = &hook.program {
        // The script may be the user's only copy.
        let aside = format!("{}.disabled", script.display());
        let moved = match std::fs::exists(&aside) {
            Ok(false) => std::fs::rename(script, &aside),
            _ => Err(std::io::ErrorKind::AlreadyExists.into()),
        };
        moved.map_err(|error| Problem::failed(format!("cannot rename it to {aside}: {error}")))?;
        format!("Removed. The script is kept as {aside}.")
    } else {
        let mut file = HookFile::open(path.clone())?;
        file.remove(hook);
        file.save()?;
        format!("Removed: {}", describe(hook))
    };
    common.show(&HookReport::Removed(report(hook)), &text);
    warn_of_distrust(project);
    Ok(())
}

fn test(name: &str, details: &[String], project: Project, common: &Common) -> anyhow::Result<Exit> {
    let event = event_named(name)?;
    warn_of_distrust(&project);
    let notice = Arc::new(|text: String| terminal::notice(&text));
    let gate = crate::run::open_by_hand(project, "hook test", Attendance::Auto, notice)?;
    let session = gate.session().clone();
    HookRunner::of(&session).allow_work()?;
    let read = |text: &String| if text == "-" { terminal::read_stdin() } else { Ok(text.clone()) };
    let given = details.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let trial = async {
        match (event.concerns_a_tool(), &given[..]) {
            (true, [tool, arguments @ ..]) => {
                let call = ToolCall {
                    id: "test".into(),
                    name: tool.clone(),
                    arguments: arguments.concat(),
                };
                let tried = gate.try_hooks(event, &call).await;
                tried.map_err(|error| Problem::usage(error.to_string()))
            }
            (false, [] | [_]) => {
                let fields = crate::config::parse_object("the event".as_ref(), &given.concat())?;
                Ok(HookRunner::of(&session).fire(event, &|| sample(event, &fields)).await)
            }
            (true, []) => Err(Problem::usage(format!("{event} needs a tool and its arguments"))
                .hint(format!(
                    r#"as in: snapcontext hook test {event} run_command '{{"command": "ls"}}'"#
                ))),
            (false, _) => Err(Problem::usage(format!("{event} takes one JSON object at most"))),
        }
    };
    let outcome = common::block_on(common::supervise(&session, trial))??;
    let verdict = match (&outcome.objection, &outcome.doubt) {
        (Some(objection), _) => objection.to_string(),
        (None, Some(doubt)) => format!("you would be asked first: {doubt}"),
        (None, None) if outcome.ran.is_empty() => "no hook matches".into(),
        (None, None) => "no objection".into(),
    };
    let ran = outcome.ran.iter().map(|hook| format!("ran {hook}"));
    let lines: Vec<String> = ran.chain(outcome.context.clone()).chain([verdict]).collect();
    common.show(&outcome, &lines.join("\n"));
    Ok(match outcome.objection.is_none() && outcome.faults.is_empty() {
        _ if session.turn.cancel.is_cancelled() => Exit::Interrupted,
        true => Exit::Done,
        false => Exit::NotDone,
    })
}

/// An event's usual fields, beneath those that were given.
fn sample(event: Event, given: &serde_json::Map<String, Value>) -> Value {
    let task = "a test of the hook";
    let mut fields = match event {
        Event::SessionStart => json!({"mode": "task", "source": "startup"}),
        Event::SessionEnd => json!({"mode": "task", "result": "done"}),
        Event::Prompt => json!({"prompt": task}),
        Event::BeforeStep | Event::AfterStep => json!({
            "step": {"id": "1", "description": task, "action": "edit", "files": []},
            "action": "edit", "description": task, "attempt": 1, "ok": true, "detail": "",
        }),
        Event::Stop | Event::SubagentStop => {
            json!({"last_assistant_message": "Done.", "stop_hook_active": false})
        }
        _ => json!({"iteration": 1, "history": [], "action": "finish", "observation": ""}),
    };
    fields["task"] = task.into();
    given.iter().for_each(|(key, value)| fields[key] = value.clone());
    fields
}
