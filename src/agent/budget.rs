//! What a run has spent, and whether it may send another request.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::config::RunSettings;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::provider::Usage;

pub struct Budget {
    max_requests: u32,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    spent: Mutex<Spent>,
    /// The budget that this one is a share of.
    whole: Option<Arc<Budget>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spent {
    pub requests: u32,
    pub usage: Usage,
    pub cost: Option<f64>,
}

impl Spent {
    pub fn add(&mut self, Self { requests, usage, cost }: Self) {
        self.requests += requests;
        self.usage += usage;
        self.cost = self.cost.into_iter().chain(cost).reduce(|a, b| a + b);
    }

    /// Lowers the budgets of tokens and cost to what is left of them.
    pub fn deduct_from(&self, settings: &mut RunSettings) {
        let tokens = self.usage.input.saturating_add(self.usage.output);
        let left = |most: NonZeroU64| NonZeroU64::new(most.get().saturating_sub(tokens));
        settings.max_tokens = settings.max_tokens.map(|most| left(most).unwrap_or(NonZeroU64::MIN));
        let left = |most: f64| ((most - self.cost.unwrap_or(0.0)) * 1e6).ceil() / 1e6;
        settings.max_cost = settings.max_cost.map(left);
    }

    /// Whether the budgets of tokens and cost leave room for another run.
    pub fn allow_more(self, settings: &RunSettings) -> Result<(), Problem> {
        let spent = Mutex::new(Self { requests: 0, ..self });
        Budget { spent, ..Budget::new(settings) }.allow_request()
    }
}

impl Budget {
    pub fn new(settings: &RunSettings) -> Self {
        Self {
            max_requests: settings.max_steps.get(),
            max_tokens: settings.max_tokens.map(u64::from),
            max_cost: settings.max_cost,
            spent: Mutex::default(),
            whole: None,
        }
    }

    /// For one role: at most `requests`, all of which `whole` pays for.
    pub fn share_of(whole: &Arc<Self>, requests: u32) -> Self {
        let (spent, whole) = (Mutex::default(), Some(whole.clone()));
        Self { max_requests: requests, max_tokens: None, max_cost: None, spent, whole }
    }

    pub fn spent(&self) -> Spent {
        *self.spent.locked()
    }

    pub fn record(&self, usage: Usage, cost: Option<f64>) {
        self.add(Spent { requests: 1, usage, cost });
    }

    /// For a request that is no step of the work, such as a summary.
    pub fn record_aside(&self, usage: Usage, cost: Option<f64>) {
        self.add(Spent { requests: 0, usage, cost });
    }

    pub fn add(&self, more: Spent) {
        self.whole.iter().for_each(|whole| whole.add(more));
        self.spent.locked().add(more);
    }

    pub fn allow_request(&self) -> Result<(), Problem> {
        let Spent { requests, usage, cost } = self.spent();
        if let Some(whole) = &self.whole {
            whole.allow_request()?;
            let spent =
                || Problem::new(Stop::StepLimit, format!("the role used up its {requests} turns"));
            return (requests < self.max_requests).then_some(()).ok_or_else(spent);
        }
        let tokens = usage.input.saturating_add(usage.output);
        let (stop, limit, flag) = if requests >= self.max_requests {
            (Stop::StepLimit, format!("the step limit of {}", self.max_requests), "--max-steps")
        } else if let Some(most) = self.max_tokens.filter(|most| tokens >= *most) {
            (Stop::TokenLimit, format!("the token budget of {most}"), "--max-tokens")
        } else if let Some(most) = self.max_cost.filter(|most| cost.unwrap_or(0.0) >= *most) {
            (Stop::CostLimit, format!("the cost budget of ${most}"), "--max-cost")
        } else {
            return Ok(());
        };
        Err(Problem::new(stop, format!("stopped at {limit}")).hint(format!("raise it with {flag}")))
    }
}
