//! The builds that go on after their caller has moved on, and how they end with the process.
//!
//! A build that is nearly done is finished. Any other stores what it has, and the next goes on.

use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use super::Progress;
use crate::platform::locked::Locked;

/// A build that cannot finish still gets this long, so that even the shortest runs add up.
const LEAST_WORK: Duration = Duration::from_millis(500);
/// For the batch under way, and for writing it out.
const TIME_TO_STORE: Duration = Duration::from_secs(2);

struct Builds {
    running: usize,
    deadline: Option<Instant>,
}

static BUILDS: Mutex<Builds> = Mutex::new(Builds { running: 0, deadline: None });
static ENDED: Condvar = Condvar::new();

/// Counts as running until it is dropped.
pub struct Build {
    started: Instant,
}

impl Build {
    pub fn start() -> Self {
        BUILDS.locked().running += 1;
        Self { started: Instant::now() }
    }

    pub fn may_go_on(&self, progress: Progress) -> ControlFlow<()> {
        let Some(deadline) = BUILDS.locked().deadline else { return ControlFlow::Continue(()) };
        let left = deadline.saturating_duration_since(Instant::now());
        if is_worth_going_on(progress, self.started.elapsed(), left) {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }
}

impl Drop for Build {
    fn drop(&mut self) {
        BUILDS.locked().running -= 1;
        ENDED.notify_all();
    }
}

fn is_worth_going_on(progress: Progress, spent: Duration, left: Duration) -> bool {
    let Progress::Reading { done, total } = progress else { return false };
    // The first files say little about the rest, so the estimate is given a wide margin.
    let needed = || spent.mul_f64((total - done) as f64 / done as f64) / 3;
    !left.is_zero() && (done == 0 || spent < LEAST_WORK || needed() <= left)
}

/// Gives the builds under way up to `patience` to finish, and then time to store their progress.
pub fn end_builds(patience: Duration) {
    let mut builds = BUILDS.locked();
    builds.deadline = Some(Instant::now() + patience);
    let waited = ENDED.wait_timeout_while(builds, patience + TIME_TO_STORE, |it| it.running > 0);
    if let Ok((mut builds, _)) = waited {
        builds.deadline = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_outlasts_its_run_only_to_finish_or_to_leave_something() {
        let goes_on = |done, spent, left| {
            let [spent, left] = [spent, left].map(Duration::from_millis);
            is_worth_going_on(Progress::Reading { done, total: 1000 }, spent, left)
        };
        assert!(goes_on(800, 4000, 2000));
        assert!(goes_on(1, 100, 2000));
        assert!(!goes_on(10, 4000, 2000));
        assert!(!goes_on(999, 100, 0));
        assert!(!is_worth_going_on(Progress::Waiting, Duration::ZERO, Duration::MAX));
    }
}
