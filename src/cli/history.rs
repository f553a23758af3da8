//! `snapcontext history`

use super::Common;
use super::reports::HistoryReport;
use crate::agent::{Conversations, Heading, Record, Stored};
use crate::chat::Prompts;
use crate::config::{Layer, Project};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::platform::text::Cut;
use crate::platform::time;
use crate::provider::Message;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The same as `history clear`
    #[arg(long)]
    clear: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List this project's conversations, latest first (the default)
    List {
        #[arg(long, default_value_t = LISTED)]
        limit: usize,
    },
    /// List the conversations in which you or the model said something
    Search { text: String },
    /// Print a conversation as Markdown [default: the last]
    #[command(alias = "show")]
    Export { id: Option<String> },
    /// Delete this project's conversations
    Clear,
}

const LISTED: usize = 20;

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    if args.clear && args.action.is_some() {
        Err(Problem::usage("--clear takes no subcommand").hint("use `snapcontext history clear`"))?;
    }
    let project = common.project(Layer::default())?;
    let conversations = Conversations::of(&project);
    let unnamed = if args.clear { Action::Clear } else { Action::List { limit: LISTED } };
    match args.action.unwrap_or(unnamed) {
        Action::List { limit } => {
            list(conversations.list().into_iter().take(limit).collect(), common)
        }
        Action::Search { text } => {
            let text = text.to_lowercase();
            let mentions = |it: &Heading| {
                it.label().to_lowercase().contains(&text)
                    || conversations.open_whole(&it.id).is_ok_and(|it| says(&it, &text))
            };
            list(conversations.list().into_iter().filter(mentions).collect(), common);
        }
        Action::Export { id } => {
            let id = id.map_or_else(|| conversations.last().map(|it| it.heading.id), Ok)?;
            let stored = conversations.open_whole(&id)?;
            if common.json {
                let records = stored.conversation.records();
                terminal::print_json(&HistoryReport::Export { heading: &stored.heading, records });
            } else {
                terminal::print(&stored.as_markdown());
            }
        }
        Action::Clear => {
            let asks = !common.auto && terminal::Terminal::open().is_some();
            if asks
                && !terminal::Terminal::confirm("Delete every conversation of this project? [y/N] ")
            {
                return Err(Problem::failed("nothing was deleted").into());
            }
            let deleted = conversations.clear()?;
            Prompts::erase(&project)?;
            common.show(
                &HistoryReport::Deleted(deleted),
                &format!("deleted {deleted} conversation(s)"),
            );
        }
    }
    Ok(Exit::Done)
}

/// The conversation that `--resume` or `--continue` leads to, after `--fork` and `--name`.
pub fn take_up(
    project: &Project,
    mut stored: Stored,
    is_forked: bool,
    name: Option<&str>,
) -> Result<Stored, Problem> {
    let conversations = Conversations::of(project);
    if is_forked {
        return conversations.fork(&stored.heading.id, name);
    }
    if let Some(name) = name {
        stored.heading.name = Some(conversations.give_name(&stored.heading.id, name)?);
    }
    Ok(stored)
}

fn list(headings: Vec<Heading>, common: &Common) {
    if common.json {
        return terminal::print_json(&HistoryReport::Conversations(&headings));
    }
    if headings.is_empty() {
        terminal::progress("no conversations");
    }
    for heading in headings {
        let time = time::local_of(&heading.time);
        terminal::print(&format!("{}  {time}  {}", heading.id, heading.label().first_chars(80)));
    }
}

fn says(stored: &Stored, lower_case: &str) -> bool {
    stored.conversation.records().iter().any(|record| match record {
        Record::Turn(text) | Record::Steered(text) => text.to_lowercase().contains(lower_case),
        Record::Message(Message::Assistant(reply)) => {
            reply.text.to_lowercase().contains(lower_case)
        }
        _ => false,
    })
}
