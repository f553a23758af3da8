//! What a run has spent, and whether it may send another request.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::config::RunSettings;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::provider::{Meter, ModelInfo, Usage};

pub struct Budget {
    max_requests: u32,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    spent: Mutex<Spent>,
    /// The part of `spent` that no conversation has stored yet.
    unstored: Mutex<Spent>,
    /// Something was spent that `spent.cost` leaves out.
    has_unpriced: AtomicBool,
    /// The budget that this one is a share of.
    whole: Option<Arc<Budget>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
            unstored: Mutex::default(),
            has_unpriced: AtomicBool::new(false),
            whole: None,
        }
    }

    /// For one role: at most `requests`, all of which `whole` pays for.
    pub fn share_of(whole: &Arc<Self>, requests: u32) -> Self {
        let unlimited = Self::new(&RunSettings::default());
        Self { max_requests: requests, whole: Some(whole.clone()), ..unlimited }
    }

    pub fn spent(&self) -> Spent {
        *self.spent.locked()
    }

    pub(super) fn take_unstored(&self) -> Spent {
        std::mem::take(&mut *self.unstored.locked())
    }

    /// Counts a step of the work. Its tokens and cost were charged attempt by attempt.
    pub(super) fn count_step(&self) {
        self.add(Spent { requests: 1, ..Spent::default() });
    }

    pub fn add(&self, more: Spent) {
        self.whole.iter().for_each(|whole| whole.add(more));
        self.spent.locked().add(more);
        self.unstored.locked().add(more);
    }

    pub fn allow_request(&self) -> Result<(), Problem> {
        let requests = self.spent().requests;
        if let Some(whole) = &self.whole {
            whole.allow_request()?;
            let spent =
                || Problem::new(Stop::StepLimit, format!("the role used up its {requests} turns"));
            return (requests < self.max_requests).then_some(()).ok_or_else(spent);
        }
        if requests >= self.max_requests {
            let limit = format!("the step limit of {}", self.max_requests);
            return Err(stopped(Stop::StepLimit, &limit, "--max-steps"));
        }
        self.dollars_left().map(drop)
    }

    /// Fails once the tokens or the money are used up.
    fn dollars_left(&self) -> Result<Option<f64>, Problem> {
        let Spent { usage, cost, .. } = self.spent();
        let tokens = usage.input.saturating_add(usage.output);
        if let Some(most) = self.max_tokens.filter(|most| tokens >= *most) {
            let limit = format!("the token budget of {most}");
            return Err(stopped(Stop::TokenLimit, &limit, "--max-tokens"));
        }
        let Some(most) = self.max_cost else { return Ok(None) };
        let left = most - cost.unwrap_or(0.0);
        if left <= 0.0 {
            let limit = format!("the cost budget of ${most}");
            return Err(stopped(Stop::CostLimit, &limit, "--max-cost"));
        }
        Ok(Some(left))
    }
}

impl Meter for Budget {
    fn allow(&self, model: &ModelInfo) -> Result<Option<f64>, Problem> {
        if let Some(whole) = &self.whole {
            return whole.allow(model);
        }
        let is_countable = model.is_priced() && !self.has_unpriced.load(Ordering::Relaxed);
        if self.max_cost.is_some() && !is_countable {
            return Err(Problem { stop: Stop::CostLimit, ..unknown_price(model) });
        }
        self.dollars_left()
    }

    fn charge(&self, usage: Usage, cost: Option<f64>) {
        if cost.is_none() {
            let budgets = std::iter::successors(Some(self), |budget| budget.whole.as_deref());
            for budget in budgets {
                budget.has_unpriced.store(true, Ordering::Relaxed);
            }
        }
        self.add(Spent { requests: 0, usage, cost });
    }
}

pub(super) fn unknown_price(model: &ModelInfo) -> Problem {
    Problem::usage(format!("--max-cost needs the price of {}, which is unknown", model.model))
        .hint("add it to `prices` in config.json")
}

fn stopped(stop: Stop, limit: &str, flag: &str) -> Problem {
    Problem::new(stop, format!("stopped at {limit}")).hint(format!("raise it with {flag}"))
}
