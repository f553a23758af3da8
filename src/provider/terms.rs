//! What a caller says about a request besides its words: who pays, and how long it may wait.

use super::{ModelInfo, Usage};
use crate::platform::problem::Problem;

#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    pub meter: Option<&'a dyn Meter>,
    pub waiter: Waiter,
    /// Lets a router keep one conversation with the host that has its cache.
    pub conversation: Option<&'a str>,
    /// The service's own search is the request's only tool.
    pub searches: bool,
}

/// Is asked before every attempt and charged after it, whether it succeeds or not.
pub trait Meter: Send + Sync {
    /// The US dollars that are left, if there is a cap.
    fn allow(&self, model: &ModelInfo) -> Result<Option<f64>, Problem>;

    /// `cost` is `None` where the price is unknown.
    fn charge(&self, usage: Usage, cost: Option<f64>);
}

/// Who waits for the reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Waiter {
    /// Work that can do without it.
    #[default]
    Errand,
    /// Someone who can run the task again, and who takes their time between requests.
    Person,
    /// An unattended run, which nobody will start again before morning.
    Nobody,
}
