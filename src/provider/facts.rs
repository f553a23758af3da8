//! Prices, limits and efforts of hosted models, from the table that `.ci/catalogue.py` writes.
//!
//! The table is searched as text, so a run reads one row and start-up reads none.

use clap::ValueEnum;

use super::Provider;
use crate::config::{Effort, Price, Rates, Tier};
use crate::platform::time;

const TABLE: &str = include_str!("models.tsv");
/// Whose list price stands in for a gateway's, which cannot be known.
const MAKERS: [&str; 4] = ["anthropic", "openai", "gemini", "deepseek"];
/// Past this many tokens a conversation costs much and gains little.
pub const WORKING_WINDOW: u64 = 250_000;
/// A price tier that begins earlier leaves too little room to work below it.
const SMALLEST_WORKING_WINDOW: u64 = 100_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Facts {
    pub window: Option<u64>,
    pub output: Option<u64>,
    /// Empty where they are unknown.
    pub efforts: Vec<Effort>,
    pub price: Option<Price>,
}

impl Facts {
    pub fn of(provider: &Provider, model: &str) -> Option<Self> {
        if !provider.is_hosted() {
            return None;
        }
        let at_maker = || {
            // As in `anthropic/claude-sonnet-5.6` and `us.anthropic.claude-sonnet-5-6`.
            let model = model.to_lowercase();
            let name = match model.find("claude-") {
                Some(start) => model[start..].replace('.', "-"),
                None => model.rsplit('/').next()?.to_owned(),
            };
            MAKERS.iter().find_map(|maker| find(maker, &name))
        };
        // These two have a price of their own for every model, which may be nothing.
        let may_be_a_gateway = !matches!(provider.name, "openrouter" | "groq");
        find(provider.name, model).or_else(|| may_be_a_gateway.then(at_maker)?)
    }

    /// These facts, with `others` wherever they are silent.
    pub fn or(self, others: Self) -> Self {
        Self {
            window: self.window.or(others.window),
            output: self.output.or(others.output),
            efforts: if self.efforts.is_empty() { others.efforts } else { self.efforts },
            price: self.price.or(others.price),
        }
    }

    /// The part of the window that a conversation may fill before it is compacted.
    pub fn working_window(&self) -> Option<u64> {
        let tiers = self.price.iter().flat_map(|price| &price.tiers).map(|tier| tier.above);
        let tiers = tiers.filter(|above| *above >= SMALLEST_WORKING_WINDOW);
        tiers.chain(self.window).min().map(|least| least.min(WORKING_WINDOW))
    }
}

/// The day on which the table was written.
pub fn catalogue_date() -> &'static str {
    TABLE.lines().next().unwrap_or_default().trim_start_matches("# ")
}

pub(super) fn listed_models(provider: &Provider) -> impl Iterator<Item = &'static str> {
    let rows = TABLE.lines().filter_map(|row| row.strip_prefix(provider.name)?.strip_prefix('\t'));
    rows.filter_map(|row| row.split('\t').next())
}

fn find(provider: &str, model: &str) -> Option<Facts> {
    let row = |name: &str| {
        let key = format!("\n{provider}\t{name}\t");
        let start = memchr::memmem::find(TABLE.as_bytes(), key.as_bytes())? + key.len();
        TABLE[start..].lines().next().map(|row| read_row(row, &time::utc(time::now())))
    };
    let short = without_version(model.trim_start_matches("models/"));
    // Bedrock's regional profiles, such as `eu.anthropic.…`, share one price.
    let regional = || short.split_once('.').filter(|_| provider == "bedrock");
    row(model).or_else(|| row(short)).or_else(|| row(regional()?.1))
}

/// Without an ending such as `@default`, `-v1:0`, `-20251001` or `-2026-03-05`.
fn without_version(model: &str) -> &str {
    let mut name = model.split('@').next().unwrap_or(model);
    for shape in ["-v0:0", "-v0", "-0:0", "-00000000", "-0000-00-00"] {
        let Some((stem, ending)) = name.split_at_checked(name.len().saturating_sub(shape.len()))
        else {
            continue;
        };
        let zeroed = ending.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
        if zeroed.eq(shape.chars()) {
            name = stem;
        }
    }
    name
}

/// With the prices that hold at `now`, which is written like `2026-01-31T09:05:00Z`.
fn read_row(row: &str, now: &str) -> Facts {
    let mut columns = row.split('\t');
    let window = columns.next().and_then(|tokens| tokens.parse().ok());
    let output = columns.next().and_then(|tokens| tokens.parse().ok());
    let efforts = columns.next().unwrap_or_default().split(',');
    let efforts = efforts.filter_map(|name| Effort::from_str(name, false).ok()).collect();
    let mut tiers = Vec::new();
    for column in columns {
        match column.strip_prefix("from ") {
            Some(day) if day > now => break,
            Some(_) => tiers.clear(),
            None => tiers.extend(read_tier(column)),
        }
    }
    let mut tiers = tiers.into_iter();
    let price = tiers.next().map(|first| Price { rates: first.rates, tiers: tiers.collect() });
    Facts { window, output, efforts, price }
}

fn read_tier(column: &str) -> Option<Tier> {
    let (above, rates) = column.split_once(':')?;
    let mut rates = rates.split(',').map(|rate| rate.parse().ok());
    let rates = Rates {
        input: rates.next()??,
        output: rates.next()??,
        cached: rates.next()?,
        cache_write: rates.next()?,
        cache_write_1h: rates.next()?,
    };
    Some(Tier { above: above.parse().ok()?, rates })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::PROVIDERS;

    fn facts(provider: &str, model: &str) -> Option<Facts> {
        Facts::of(Provider::named(provider).unwrap(), model)
    }

    #[test]
    fn every_row_and_every_default_model_has_a_price() {
        for provider in PROVIDERS {
            for model in listed_models(provider).chain(provider.default_model) {
                let price = Facts::of(provider, model).and_then(|facts| facts.price);
                assert!(price.is_some(), "{}/{model}", provider.name);
            }
        }
    }

    #[test]
    fn a_model_is_found_under_the_names_that_clouds_and_gateways_give_it() {
        for (provider, written, listed) in [
            ("openai", "gpt-6.2-sol-2026-11-02", "gpt-6.2-sol"),
            ("gemini", "models/gemini-4-hydrogen", "gemini-4-hydrogen"),
            ("vertex", "claude-haiku-4-5@20251001", "claude-haiku-4-5"),
            (
                "bedrock",
                "eu.anthropic.claude-haiku-4-5-20251001-v1:0",
                "anthropic.claude-haiku-4-5",
            ),
            ("openai", "anthropic/claude-sonnet-5.6", "claude-sonnet-5-6"),
        ] {
            assert!(facts(provider, listed).is_some());
            assert_eq!(facts(provider, written), facts(provider, listed), "{written}");
        }
        assert_eq!(facts("openai", "gpt-6.2"), None);
        assert_eq!(facts("ollama", "deepseek-flash"), None);
        assert_eq!(facts("openrouter", "anthropic/claude-sonnet-5.6:free"), None);
    }

    #[test]
    fn an_announced_price_holds_from_its_day() {
        let row = "\t\t\t0:1,2,,,\t9:7,7,,,\tfrom 2027-01-01\t0:3,4,,,\tfrom 2027-06-01\t0:5,6,,,";
        let times = ["2026-12-31T23:59:59Z", "2027-01-01T00:00:00Z", "2028-01-01T00:00:00Z"];
        let prices = times.map(|now| read_row(row, now).price.unwrap());
        assert_eq!(
            prices.map(|it| (it.rates.input, it.tiers.len())),
            [(1.0, 1), (3.0, 0), (5.0, 0)]
        );
    }

    #[test]
    fn the_working_window_ends_before_a_dearer_tier() {
        let working = |row| read_row(row, "").working_window();
        assert_eq!(working("1000000\t\t\t0:1,2,,,"), Some(250_000));
        assert_eq!(working("1000000\t\t\t0:1,2,,,\t200000:2,4,,,"), Some(200_000));
        assert_eq!(working("128000\t\t\t0:1,2,,,\t32000:2,4,,,"), Some(128_000));
    }
}
