//! What was decided and learnt, per project and per user.
//!
//! Invariant: a memory reaches a prompt only once a person has written or accepted it, and no
//! secret is ever stored.

mod anchor;
mod curator;
mod database;
mod exchange;
mod inbox;
mod original;
mod recall;
mod skills;
mod store;
mod terms;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use anchor::{Anchor, anchors_for};
pub use curator::Tidied;
pub use exchange::{from_text, to_text};
pub use inbox::{Review, ReviewItem, ReviewRecord, review_hash};
pub use recall::{Focus, Query, Recalled};
pub use skills::{
    FILE as SKILL_FILE, FOLDER_VARIABLE as SKILL_FOLDER_VARIABLE, Invoker, Skill, Skills,
    is_valid_name as is_valid_skill_name,
};
pub use store::{Added, Filter, Store, move_project};
pub use terms::{similarity, terms, without_accents};

pub const LONGEST_TEXT: usize = 200_000;
/// From this similarity on, two texts say the same.
pub const DUPLICATE: f32 = 0.92;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: i64,
    #[serde(flatten)]
    pub note: Note,
    pub status: Status,
    /// Seconds since 1970.
    pub created: u64,
    pub updated: u64,
    /// How often it was recalled.
    pub uses: u64,
    /// What happened to the code that it is about. Worked out on reading, and never stored.
    #[serde(skip_deserializing)]
    pub stale: Option<anchor::Staleness>,
}

/// What a memory says, and where that comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub text: String,
    pub kind: Kind,
    pub scope: Scope,
    /// Who or what it came from, such as "cli" or "mcp:claude-code".
    pub source: String,
    /// Whose it is, in the agent scope.
    pub agent: Option<String>,
    pub category: Option<String>,
    pub anchors: Vec<Anchor>,
    /// Seconds since 1970.
    pub expires: Option<u64>,
    /// Structure that its writer wants back, such as the parts of a decision.
    pub details: Value,
}

impl Note {
    /// The ids of the memories that it replaces once it is accepted.
    pub fn supersedes(&self) -> impl Iterator<Item = i64> {
        self.details["supersedes"].as_array().into_iter().flatten().filter_map(Value::as_i64)
    }
}

macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
        #[serde(rename_all = "lowercase")]
        pub enum $name { $($(#[$meta])* $variant),* }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{self:?}").to_lowercase())
            }
        }
    };
}

named!(Kind {
    #[default]
    Fact,
    Decision,
    Learning,
    Preference,
    Todo,
    Context,
    Workflow,
    Run,
    Skill,
    Document
});
named!(
    /// Only `User` reaches beyond the project.
    Scope { #[default] Project, Team, Agent, User }
);
named!(Status {
    #[default]
    Active,
    Pending,
    Rejected,
    Superseded,
    Retired
});

impl Kind {
    /// Runs, skills and documents are kept here too, but are found only when asked for by kind.
    pub fn is_knowledge(self) -> bool {
        !matches!(self, Self::Run | Self::Skill | Self::Document)
    }
}
