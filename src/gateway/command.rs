//! What people can say to a gateway. It is the same on every service.

use crate::queue::Kind;

pub struct Word {
    pub name: &'static str,
    /// In brackets when it may be left out.
    pub argument: &'static str,
    pub meaning: &'static str,
}

const fn word(name: &'static str, argument: &'static str, meaning: &'static str) -> Word {
    Word { name, argument, meaning }
}

pub const WORDS: &[Word] = &[
    word("snap", "TASK", "Do a task"),
    word("fix", "TASK", "Do a task, until the tests pass"),
    word("plan", "TASK", "Split a large job into checked steps"),
    word("review", "[FOCUS]", "Review, and change nothing"),
    word("pr", "NUMBER", "Review a pull request"),
    word("tests", "[BRANCH]", "Run the tests"),
    word("status", "", "List the last five tasks"),
    word("cancel", "ID", "Stop a task"),
    word("diff", "ID", "Show what a task changed"),
    word("revert", "ID", "Undo a task"),
    word("approve", "QUESTION", "Say yes to a question"),
    word("deny", "QUESTION", "Say no, with a reason if you like"),
    word("help", "", "List the commands"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Work(Work),
    Status,
    Cancel(String),
    Diff(String),
    Revert(String),
    Answer {
        task: String,
        question: u64,
        is_yes: bool,
        reason: Option<String>,
    },
    Help,
    /// One of ours, with an argument that does not fit.
    Misused(&'static str),
    Unknown,
}

/// What becomes a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    Task(Kind, String),
    PullRequest(u64),
    Tests(Option<String>),
}

impl Command {
    /// `None` unless the text starts with a slash.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, rest) = first_word(text.trim().strip_prefix('/')?);
        let name = name.to_lowercase();
        let name = if name == "start" { "help" } else { &name };
        let Some(word) = WORDS.iter().find(|word| word.name == name) else {
            return Some(Self::Unknown);
        };
        Some(Self::with_argument(word.name, rest).unwrap_or(Self::Misused(word.name)))
    }

    fn with_argument(name: &str, rest: &str) -> Option<Self> {
        let (first, more) = first_word(rest);
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let task = |kind| Self::Work(Work::Task(kind, rest.to_owned()));
        Some(match name {
            "snap" => task(Kind::Run),
            "fix" => task(Kind::TestLoop),
            "plan" => task(Kind::Plan),
            "review" => task(Kind::Review),
            "pr" => Self::Work(Work::PullRequest(first.trim_start_matches('#').parse().ok()?)),
            "tests" => Self::Work(Work::Tests(given(first))),
            "status" => Self::Status,
            "cancel" => Self::Cancel(given(first)?),
            "diff" => Self::Diff(given(first)?),
            "revert" => Self::Revert(given(first)?),
            "approve" | "deny" => {
                let (task, question) = first.split_once('-')?;
                let (task, question) = (task.to_owned(), question.parse().ok()?);
                Self::Answer { task, question, is_yes: name == "approve", reason: given(more) }
            }
            _ => Self::Help,
        })
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// How to use the command `only`, or all of them.
pub fn usage(only: Option<&str>) -> String {
    let line = |word: &Word| {
        format!("{}: {}", format!("/{} {}", word.name, word.argument).trim_end(), word.meaning)
    };
    let words = WORDS.iter().filter(|word| only.is_none_or(|name| name == word.name));
    words.map(line).collect::<Vec<_>>().join("\n")
}
