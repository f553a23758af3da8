//! What the review of a change found.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReviewReport {
    pub findings: Vec<ReviewFinding>,
    pub callers: Vec<CallersOf>,
    /// Changed files that the model was not shown.
    pub not_shown: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewFinding {
    pub path: String,
    pub line: u32,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallersOf {
    pub symbol: String,
    pub path: String,
    /// The change took the definition away, so `places` only hold its name.
    pub is_removed: bool,
    /// As `path:line`.
    pub places: Vec<String>,
}

impl CallersOf {
    pub fn describe(&self) -> String {
        let how = if self.is_removed { "is removed, and still named at" } else { "is called at" };
        format!("{} ({}) {how} {}", self.symbol, self.path, self.places.join(", "))
    }
}
