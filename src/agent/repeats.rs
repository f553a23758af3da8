//! Notices a model that goes round in circles.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::provider::{ToolCall, ToolResult};

const NUDGE_AFTER: u32 = 2;
const STOP_AFTER: u32 = 4;
const MOST_FAILED_STEPS: u32 = 12;

#[derive(Default)]
pub struct Repeats {
    seen: HashSet<u64>,
    /// Steps in a row that had all been taken before, with the same outcome.
    stale: u32,
    failed: u32,
}

pub enum Standing {
    Advancing,
    Repeating,
    Stuck(Problem),
}

impl Repeats {
    /// A step with no calls is a reply that was empty or cut off.
    pub fn observe(&mut self, calls: &[ToolCall], results: &[ToolResult]) -> Standing {
        let is_new = self.seen.insert(fingerprint(calls, results));
        self.stale = if is_new { 0 } else { self.stale + 1 };
        self.failed =
            if results.iter().all(|result| result.is_error) { self.failed + 1 } else { 0 };
        let stuck = |why: &str| {
            let problem = Problem::new(Stop::Stuck, format!("stopped: the model {why}"));
            Standing::Stuck(problem.hint("make the task more specific, or try another model"))
        };
        match self.stale {
            STOP_AFTER.. if calls.is_empty() => {
                stuck("keeps sending empty or cut-off replies, or broken calls")
            }
            STOP_AFTER.. => stuck("keeps repeating the same tool calls"),
            _ if self.failed >= MOST_FAILED_STEPS => stuck("keeps making calls that fail"),
            NUDGE_AFTER.. => Standing::Repeating,
            _ => Standing::Advancing,
        }
    }
}

fn fingerprint(calls: &[ToolCall], results: &[ToolResult]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (call, result) in calls.iter().zip(results) {
        (&call.name, &call.arguments, &result.images).hash(&mut hasher);
        // Digits are left out, since times and process ids differ between equal runs.
        let stable = result.content.bytes().filter(|byte| !byte.is_ascii_digit());
        stable.for_each(|byte| hasher.write_u8(byte));
    }
    hasher.finish()
}
