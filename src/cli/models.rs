//! `snapcontext models`: the models that the user's keys reach, with their prices.

use serde::Serialize;

use super::common::{self, Common};
use crate::config::Layer;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::provider::{self, Offer, PROVIDERS, Provider};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Only the models whose name holds this
    word: Option<String>,
    /// Only this provider's models
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// List the built-in catalogue instead; needs no key and no network
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Report {
    catalogue_date: &'static str,
    models: Vec<Offer>,
    /// Why a provider gave no list.
    errors: Vec<String>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = common.project(Layer::default())?;
    let settings = &project.settings.model;
    let only = args.provider.as_deref().map(Provider::named).transpose().map_err(Problem::from)?;
    let lists = if args.all {
        let wanted = PROVIDERS.iter().filter(|it| only.is_none_or(|only| only == *it));
        wanted.map(|it| (it, Ok(provider::catalogued_models(it, settings)))).collect()
    } else {
        common::block_on(provider::reachable_models(settings, only))?
    };
    if lists.is_empty() {
        let hint = "run `snapcontext init`; `snapcontext models --all` needs no key";
        return Err(Problem::usage("no API key is set and no Ollama is running").hint(hint).into());
    }
    if let [(_, Err(error))] = &lists[..] {
        return Err(Problem::from(error.clone()).into());
    }
    let catalogue_date = provider::catalogue_date();
    let mut report = Report { catalogue_date, models: Vec::new(), errors: Vec::new() };
    for (provider, list) in lists {
        match list {
            Ok(offers) => report.models.extend(offers),
            Err(error) => report.errors.push(format!("{}: {error}", provider.name)),
        }
    }
    let word = args.word.unwrap_or_default().to_lowercase();
    report.models.retain(|offer| name(offer).to_lowercase().contains(&word));
    for error in &report.errors {
        terminal::warn(error);
    }
    common.show(&report, &table(&report));
    Ok(if report.errors.is_empty() { Exit::Done } else { Exit::Provider })
}

fn name(offer: &Offer) -> String {
    format!("{}/{}", offer.provider, offer.model)
}

fn table(report: &Report) -> String {
    if report.models.is_empty() {
        return "No model was found.".to_owned();
    }
    let width = report.models.iter().map(|it| name(it).chars().count()).max().unwrap_or_default();
    let line = |name: &str, [input, cached, output, window]: [String; 4], notes: &str| {
        let line =
            format!("{name:<width$} {input:>8} {cached:>8} {output:>8} {window:>7}  {notes}");
        line.trim_end().to_owned()
    };
    let mut lines =
        vec![line("model", ["input", "cached", "output", "window"].map(String::from), "")];
    for offer in &report.models {
        let rates = offer.price.as_ref().map(|price| price.rates);
        let figures = [
            rates.map(|it| it.input.to_string()),
            rates.map(|it| it.cached.unwrap_or(it.input).to_string()),
            rates.map(|it| it.output.to_string()),
            offer.window.map(|tokens| format!("{}k", tokens / 1000)),
        ];
        let figures = figures.map(|figure| figure.unwrap_or_else(|| "?".to_owned()));
        lines.push(line(&name(offer), figures, &notes(offer)));
    }
    let date = report.catalogue_date;
    lines.push(format!("\nUS dollars per million tokens. The built-in prices are of {date}."));
    if report.models.iter().any(|offer| !offer.is_confirmed) {
        lines.push("* From the built-in catalogue: your account may not have it.".to_owned());
    }
    lines.join("\n")
}

fn notes(offer: &Offer) -> String {
    let mut notes = Vec::new();
    notes.extend((!offer.is_confirmed).then(|| "*".to_owned()));
    notes.extend(offer.is_default.then(|| "default".to_owned()));
    let tier = offer.price.iter().flat_map(|price| &price.tiers).map(|tier| tier.above).min();
    notes.extend(tier.map(|above| format!("(dearer above {}k)", above / 1000)));
    notes.join(" ")
}
