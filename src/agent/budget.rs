//! What a run has spent, and whether it may send another request.

use std::sync::{Mutex, PoisonError};

use crate::config::RunSettings;
use crate::problem::Problem;
use crate::provider::Usage;

pub struct Budget {
    max_requests: u32,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    spent: Mutex<Spent>,
}

#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub requests: u32,
    pub usage: Usage,
    pub cost: Option<f64>,
}

impl Budget {
    pub fn new(settings: &RunSettings) -> Self {
        Self {
            max_requests: settings.max_steps.get(),
            max_tokens: settings.max_tokens.map(u64::from),
            max_cost: settings.max_cost,
            spent: Mutex::default(),
        }
    }

    pub fn spent(&self) -> Spent {
        *self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, usage: Usage, cost: Option<f64>) {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).requests += 1;
        self.record_aside(usage, cost);
    }

    /// For a request that is no step of the work, such as a summary.
    pub fn record_aside(&self, usage: Usage, cost: Option<f64>) {
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        spent.usage += usage;
        if let Some(cost) = cost {
            *spent.cost.get_or_insert(0.0) += cost;
        }
    }

    pub fn allow_request(&self) -> Result<(), Problem> {
        let Spent { requests, usage, cost } = self.spent();
        let tokens = usage.input.saturating_add(usage.output);
        let (limit, flag) = if requests >= self.max_requests {
            (format!("the step limit of {}", self.max_requests), "--max-steps")
        } else if let Some(most) = self.max_tokens.filter(|most| tokens >= *most) {
            (format!("the token budget of {most}"), "--max-tokens")
        } else if let Some(most) = self.max_cost.filter(|most| cost.unwrap_or(0.0) >= *most) {
            (format!("the cost budget of ${most}"), "--max-cost")
        } else {
            return Ok(());
        };
        Err(Problem::failed(format!("stopped at {limit}")).hint(format!("raise it with {flag}")))
    }
}
