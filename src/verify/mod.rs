//! Finds, runs and reads a project's tests, and judges whether work is done.
//!
//! Invariant: the product runs the tests. The model's word counts for nothing.

mod command;
pub mod detect;
mod failure_text;
pub mod feedback;
mod narrow;
mod outcome;
pub mod proof;
mod report;
mod results;
mod runners;
mod suite;
mod summary;
mod test_loop;
mod verdict;
mod verification;
pub mod work;

pub use command::TestCommand;
pub use outcome::Outcome;
pub use results::{Extent, Results, Selection, TestResult, TestStatus};
pub use runners::{Runner, Script, read as read_results};
pub use suite::{CommandRunner, Tests};
pub use summary::{TestEvent, TestRun, TestSummary};
pub use test_loop::{Judgement, TestLoop};
pub use verdict::{Anchor, Counts, TestOutcome, Validity, Verdict};
pub use verification::Verification;
