//! Verdicts and the `.work` documents.

mod time;
mod verdict;

pub use time::utc;
pub use verdict::{Anchor, Counts, TestOutcome, Validity, Verdict, judge};
