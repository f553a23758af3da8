//! Charges each request of an attempt to the caller's meter, however the attempt ends.

use super::draft::Draft;
use super::facts::Facts;
use super::target::Target;
use super::{Meter, Usage};
use crate::config::{CacheTtl, Price};

/// An attempt's draft, and what it has cost. Dropping it, as an interrupt does, charges the rest.
pub(super) struct Bill<'a> {
    pub draft: Draft,
    /// The service took a request that has not been charged yet.
    pub is_due: bool,
    pub usage: Usage,
    pub cost: Option<f64>,
    target: &'a Target,
    meter: Option<&'a dyn Meter>,
    estimated_input: u64,
    /// Our estimate of the output that earlier requests were charged for.
    earlier_output: u64,
}

impl<'a> Bill<'a> {
    pub fn new(target: &'a Target, meter: Option<&'a dyn Meter>, estimated_input: u64) -> Self {
        Self {
            draft: Draft::default(),
            is_due: false,
            usage: Usage::default(),
            cost: None,
            target,
            meter,
            estimated_input,
            earlier_output: 0,
        }
    }

    pub fn settle(&mut self) {
        if !std::mem::take(&mut self.is_due) {
            return;
        }
        let usage = self.latest_usage();
        let assumed = if self.target.cache_ttl == CacheTtl::Hour { usage.cache_written } else { 0 };
        let written_for_an_hour = self.draft.written_for_an_hour.take().unwrap_or(assumed);
        // A deployment or an alias may have any name, but its reply names the model.
        let of_answerer = || Facts::of(self.target.endpoint.provider, &self.draft.model)?.price;
        let price = self.target.facts.price.clone().or_else(of_answerer);
        let listed = price.map(|price| cost(&price, &usage, written_for_an_hour));
        let cost = self.draft.reported_cost.take().or(listed);
        self.usage += usage;
        self.cost = self.cost.into_iter().chain(cost).reduce(|a, b| a + b);
        if let Some(meter) = self.meter {
            meter.charge(usage, cost);
        }
    }

    fn latest_usage(&mut self) -> Usage {
        let written = self.draft.estimate_output();
        let output = written.saturating_sub(std::mem::replace(&mut self.earlier_output, written));
        match self.draft.usage.take().filter(|usage| usage.input > 0 || usage.output > 0) {
            // A stream that broke off has reported only its beginning.
            Some(usage) if self.draft.stop.is_none() && usage.output < output => {
                Usage { output, estimated: true, ..usage }
            }
            Some(usage) => usage,
            None => {
                Usage { input: self.estimated_input, output, estimated: true, ..Usage::default() }
            }
        }
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}

/// Of one request, in US dollars.
fn cost(price: &Price, usage: &Usage, written_for_an_hour: u64) -> f64 {
    let rates = price.rates_at(usage.input);
    let fresh = usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_written);
    let written_briefly = usage.cache_written.saturating_sub(written_for_an_hour);
    let millionths = fresh as f64 * rates.input
        + usage.cached as f64 * rates.cached.unwrap_or(rates.input)
        + written_briefly as f64 * rates.cache_write.unwrap_or(rates.input)
        + written_for_an_hour as f64 * rates.cache_write_1h.unwrap_or(2.0 * rates.input)
        + usage.output as f64 * rates.output;
    millionths / 1e6
}
