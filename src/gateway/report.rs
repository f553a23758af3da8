//! The words in which a task is told.

use super::message::Message;
use super::tasks::Origin;
use super::text;
use crate::agent::{Event, Summary};
use crate::queue::{Asked, Status, Task};
use crate::terminal;
use crate::undo::one_line;

const WIDEST_ACTIVITY: usize = 120;
const WIDEST_LINE: usize = 100;
const LONGEST_TEST_OUTPUT: usize = 6_000;

pub fn to_a_stranger(user: &str) -> String {
    let id: String = user.chars().filter(char::is_ascii_digit).collect();
    format!("You are not on this bot's list of users. Your id is {id}.")
}

pub fn state(id: &str, status: Status) -> String {
    let verb = match status {
        Status::Queued | Status::Running | Status::Done => "is",
        Status::Failed => "has",
        Status::Cancelled | Status::Interrupted => "was",
    };
    format!("Task {id} {verb} {}.", status.word())
}

/// One line of progress, for the events that deserve one.
pub fn activity(event: &Event) -> Option<String> {
    let line = match event {
        Event::ToolCall { name, arguments, .. } => {
            format!("{name} {}", terminal::subject(arguments))
        }
        Event::TestsStarted { command, .. } | Event::CheckStarted { command } => {
            format!("running {command}")
        }
        Event::Proving { run } => format!("proof: running {run}"),
        Event::Tests(run) => format!("tests: {}", run.status),
        Event::Step(step) => format!("step {}: {}", step.id, step.state.word()),
        Event::Retry { reason, .. } => format!("retrying: {reason}"),
        Event::Notice { message } => message.clone(),
        Event::Within { name, event } => format!("[{name}] {}", activity(event)?),
        _ => return None,
    };
    Some(text::head(&one_line(&line), WIDEST_ACTIVITY).to_owned())
}

pub fn question(id: &str, asked: &Asked) -> Message {
    let reference = format!("{id}-{}", asked.id);
    let lines = [&asked.title].into_iter().chain(&asked.notes).chain([&asked.detail]);
    Message {
        headline: format!("Task {id} needs your approval (question {reference})."),
        body: lines.map(String::as_str).collect::<Vec<_>>().join("\n"),
        question: Some(reference),
    }
}

pub fn listing(tasks: &[Task]) -> Message {
    let line = |task: &Task| {
        let title = Origin::of(task).map(|origin| origin.title).unwrap_or_default();
        let waits = task.questions.iter().map(|it| format!(", asks {}-{}", task.id, it.id));
        let (waits, title) = (waits.collect::<String>(), text::head(&title, 60));
        format!("{} {}{waits}: {title}\n", task.id, task.status.word())
    };
    let headline = if tasks.is_empty() { "No task was given here yet." } else { "The last tasks:" };
    Message::new(headline, tasks.iter().map(line).collect::<String>())
}

/// In our own words, which the model's answer cannot pose as.
pub fn verdict(summary: &Summary) -> Option<String> {
    let verdict = summary.tests.as_ref()?.verdict.as_ref()?;
    let tree = verdict.tree_sha.as_deref().map(|sha| format!(" on tree {sha:.12}"));
    Some(format!("Verdict: {}{}.", verdict.words(), tree.unwrap_or_default()))
}

/// The facts first, since the end of a long message goes to a file.
pub fn details(summary: &Summary) -> String {
    let mut lines: Vec<String> = summary.error.iter().map(|it| format!("error: {it}")).collect();
    lines.extend(summary.hint.iter().map(|hint| format!("hint: {hint}")));
    if !summary.changes.is_empty() {
        lines.push(format!("changed: {}", terminal::described(&summary.changes).join(", ")));
    }
    let doubts = terminal::cautions(summary).into_iter().chain(summary.refusals.iter().cloned());
    lines.extend(doubts.map(|doubt| format!("warning: {doubt}")));
    lines.extend(summary.proof.iter().map(|proof| proof.receipt()));
    if let Some(run) = summary.tests.as_ref().and_then(|tests| tests.last_run.as_ref()) {
        lines.push(format!("tests: {} ({})", run.status, run.command));
        lines
            .extend((!run.passed).then(|| text::head(&run.output, LONGEST_TEST_OUTPUT).to_owned()));
    }
    format!("{}\n\n{}", lines.join("\n"), summary.answer).trim().to_owned()
}

/// GitHub does not wrap the lines of a code block, as the chats do.
pub fn for_github(details: &str) -> String {
    text::wrap(details, WIDEST_LINE)
}
