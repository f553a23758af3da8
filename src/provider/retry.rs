//! Whether a failed attempt is repeated, and after how long. Pure, apart from the jitter.

use std::time::Duration;

use super::Waiter;
use super::failure::Failure;

/// Also the most attempts that may break off half way, each of which is paid for.
const FEW_RETRIES: u32 = 4;
/// About a minute and a half.
const ATTENDED_RETRIES: u32 = 8;
/// About a quarter of an hour.
const UNATTENDED_RETRIES: u32 = 22;
/// An address that has never answered is more likely wrong than busy.
const RETRIES_BEFORE_CONTACT: u32 = 1;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

pub(super) struct Retries {
    /// The user's `max_retries`.
    limit: Option<u32>,
    waiter: Waiter,
    pub failures: u32,
    broken_replies: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    After(Duration),
    /// The server asks for a longer wait than the caller has.
    TooLate(Duration),
    Never,
}

impl Retries {
    pub fn new(limit: Option<u32>, waiter: Waiter) -> Self {
        Self { limit, waiter, failures: 0, broken_replies: 0 }
    }

    pub fn after(&mut self, failure: &Failure, has_ever_answered: bool) -> Next {
        self.failures += 1;
        self.broken_replies += u32::from(failure.is_a_broken_reply());
        let (usual, longest_wait) = match self.waiter {
            Waiter::Errand => (FEW_RETRIES, Duration::from_secs(300)),
            Waiter::Person => (ATTENDED_RETRIES, Duration::from_secs(300)),
            Waiter::Nobody => (UNATTENDED_RETRIES, Duration::from_secs(3600)),
        };
        let mut allowed = self.limit.unwrap_or(usual);
        if matches!(failure, Failure::Unreachable(_) | Failure::SignIn(_)) && !has_ever_answered {
            allowed = allowed.min(RETRIES_BEFORE_CONTACT);
        }
        if !failure.is_worth_retrying()
            || self.failures > allowed
            || self.broken_replies > self.limit.unwrap_or(FEW_RETRIES)
        {
            return Next::Never;
        }
        let backoff = FIRST_WAIT.saturating_mul(1 << (self.failures - 1).min(16));
        match failure.stated_delay() {
            Some(wait) if wait > longest_wait => Next::TooLate(wait),
            // A server that keeps asking for a moment must not use the retries up in one.
            Some(wait) if self.failures <= FEW_RETRIES || self.limit.is_some() => Next::After(wait),
            stated => {
                let backoff = backoff.min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0);
                Next::After(backoff.max(stated.unwrap_or_default()))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::refusal::Refusal;

    fn seconds_waited(waiter: Waiter, failure: &Failure) -> u64 {
        let mut retries = Retries::new(None, waiter);
        let mut total = Duration::ZERO;
        while let Next::After(wait) = retries.after(failure, true) {
            total += wait;
        }
        total.as_secs()
    }

    #[test]
    fn an_overload_is_waited_out_longest_when_nobody_is_there() {
        for body in ["Overloaded", "Please try again in 20ms."] {
            let overload = Failure::Refused(Box::new(Refusal::from_body(529, body)));
            assert!(seconds_waited(Waiter::Errand, &overload) < 8);
            assert!((60..130).contains(&seconds_waited(Waiter::Person, &overload)));
            assert!((700..1000).contains(&seconds_waited(Waiter::Nobody, &overload)));
        }
    }

    #[test]
    fn a_reply_that_keeps_breaking_off_is_not_paid_for_all_night() {
        assert!(seconds_waited(Waiter::Nobody, &Failure::Cut) < 8);
    }
}
