//! What is said to a conversation, and where.

use serde::{Deserialize, Serialize};

use super::{Service, text};
use crate::platform::problem::Problem;
use crate::policy::Redactor;
use crate::terminal;

pub const ATTACHED: &str = "All of it is in the attached file.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub service: Service,
    /// The chat, the channel, or the number of the issue or pull request.
    pub conversation: String,
    /// A topic of a Telegram group.
    pub topic: Option<i64>,
    pub interaction: Option<Interaction>,
}

impl Place {
    pub fn new(service: Service, conversation: String) -> Self {
        Self { service, conversation, topic: None, interaction: None }
    }

    pub fn is_same_conversation(&self, other: &Self) -> bool {
        (self.service, &self.conversation) == (other.service, &other.conversation)
    }
}

/// What lets us answer on Discord, for a while.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interaction {
    pub token: String,
    /// In seconds since 1970.
    pub since: u64,
    /// Whether Discord shows a placeholder for our first message.
    pub is_deferred: bool,
}

#[derive(Clone, Copy)]
pub enum Slot<'a> {
    /// The first answer to a command.
    First,
    New,
    /// In place of the message with that id.
    Edit(&'a str),
    /// A review of the pull request at that commit.
    Review(&'a str),
}

#[derive(Clone, Default, PartialEq)]
pub struct Message {
    /// Our own words and ids, never anyone else's.
    pub headline: String,
    /// Any text. It is shown as it is.
    pub body: String,
    /// What `/approve` and `/deny` take.
    pub question: Option<String>,
}

impl Message {
    pub fn new(headline: impl Into<String>, body: impl Into<String>) -> Self {
        Self { headline: headline.into(), body: body.into(), question: None }
    }

    /// Each button's label, and the command that it stands for.
    pub fn buttons(&self) -> Vec<(&'static str, String)> {
        let both = |it| [("Approve", format!("/approve {it}")), ("Deny", format!("/deny {it}"))];
        self.question.iter().flat_map(both).collect()
    }

    /// Without secrets or control characters, and within what the service can carry. A question is
    /// never cut, since nobody can approve what they have not been shown.
    pub fn made_safe(mut self, redactor: &Redactor, service: Service) -> Result<Self, Problem> {
        let largest = if service == Service::Github { 200_000 } else { 2_000_000 };
        let body = text::without_fences(&terminal::inert(&redactor.redact(&self.body)));
        self.body = text::head(&body, largest).trim_end().to_owned();
        if text::length(&body) > largest {
            if self.question.is_some() {
                return Err(Problem::failed(format!("the question is too long for {service}")));
            }
            self.body.push_str("\n[The rest is left out.]");
        }
        Ok(self)
    }
}

impl From<Problem> for Message {
    fn from(Problem { message, hint, .. }: Problem) -> Self {
        let hint = hint.map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        Self::new("That cannot be done.", message + &hint)
    }
}
