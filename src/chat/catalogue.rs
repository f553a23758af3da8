//! The models that `/model` offers, and whether a typed name is one.

use std::cmp::Reverse;

use super::{Chat, Choice, Shown, Update};
use crate::config::{ModelSettings, nearest};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::provider::{self, ModelInfo, Offer, PROVIDERS};

const MOST_SUGGESTED: usize = 5;

impl Chat {
    /// What the catalogue has for the providers that are set up. The newest models come first.
    fn catalogue(&self) -> Vec<Offer> {
        let settings = &self.project().settings.model;
        let current = self.report.status().model.map(|it| it.provider).unwrap_or_default();
        let has_key =
            |name| settings.api_key(name).is_some() || settings.key_command(name).is_some();
        let ready = PROVIDERS
            .iter()
            .filter(|it| !settings.local && (it.name == current || has_key(it.name)));
        let mut offers: Vec<Offer> =
            ready.flat_map(|it| provider::catalogued_models(it, settings)).collect();
        offers.sort_by_cached_key(|offer| {
            let provider = PROVIDERS.iter().find(|it| it.name == offer.provider);
            let family = provider.and_then(|it| it.default_model?.split(['-', '/']).next());
            let is_kin = offer.model.starts_with(family.unwrap_or_default());
            let place = (!offer.is_default, offer.provider != current, offer.provider);
            (place, !is_kin, Reverse(version(&offer.model)))
        });
        offers
    }

    /// The provider of a model that the one in use does not have.
    pub(super) fn other_provider_of(&self, model: &str) -> Option<String> {
        let current = self.report.status().model.map(|it| it.provider).unwrap_or_default();
        // A gateway serves many vendors' models under one provider's name.
        let settings = &self.project().settings.model;
        let in_use = PROVIDERS.iter().find(|it| it.name == current);
        let is_a_gateway =
            in_use.is_some_and(|it| provider::configured_url(it, settings).is_some());
        let mut offers = self.catalogue();
        offers.retain(|offer| offer.model == model);
        let is_known = is_a_gateway || offers.iter().any(|offer| offer.provider == current);
        offers.first().filter(|_| !is_known).map(|offer| offer.provider.to_owned())
    }

    pub(super) async fn offer_models(&self) -> Result<(), Problem> {
        let settings = &self.project().settings.model;
        let current = self.report.status().model.map(|it| format!("{}/{}", it.provider, it.model));
        let local = provider::running_ollama(settings).await.unwrap_or_default();
        let local = local.into_iter().map(|model| format!("ollama/{model}"));
        let offers = self.catalogue();
        let own = current.iter().chain(&settings.fallback_models).cloned().chain(local);
        let mut choices: Vec<Choice> = Vec::new();
        for name in own.chain(offers.iter().map(full_name)) {
            if choices.iter().any(|known| known.label == name) {
                continue;
            }
            let is_it = |it: &&Offer| name.split_once('/') == Some((it.provider, &it.model));
            let mut facts = offers.iter().find(is_it).map(facts).unwrap_or_default();
            facts.extend((Some(&name) == current.as_ref()).then(|| "in use".into()));
            choices.push(Choice::new(&name, facts.join(" · "), format!("/model {name}")));
        }
        if choices.is_empty() {
            return Err(Problem::usage("no provider is set up").hint("/login sets one up"));
        }
        let title = "Choose a model ($ a million tokens, in/out; any other: /model NAME)".into();
        self.report.send(Update::Choose { title, choices });
        Ok(())
    }

    /// A hosted model that the catalogue lacks may be new, or an alias, so it is asked for a word.
    pub(super) async fn check_model(
        &self,
        settings: &ModelSettings,
        info: &ModelInfo,
    ) -> Result<(), Problem> {
        let hosted = PROVIDERS.iter().find(|it| it.name == info.provider && it.is_hosted());
        let Some(hosted) = hosted else { return Ok(()) };
        let known = provider::catalogued_models(hosted, settings);
        if known.iter().any(|offer| offer.model == info.model) {
            return Ok(());
        }
        let asking = self.session().turn.cancel.run_until_cancelled(provider::verify(settings));
        let Err(error) = asking.await.ok_or_else(Problem::interrupted)? else { return Ok(()) };
        let problem = Problem::from(error);
        if problem.stop != Stop::UnknownModel {
            let text =
                format!("{} is not in the catalogue, and did not answer: {problem}", info.model);
            self.report.show(Shown::Warning(text));
            return Ok(());
        }
        let names = || known.iter().map(|offer| offer.model.as_str());
        let word = info.model.to_lowercase();
        let mut meant: Vec<&str> = names().filter(|name| name.contains(&word)).collect();
        meant.drain(..meant.len().saturating_sub(MOST_SUGGESTED));
        if meant.is_empty() {
            meant.extend(nearest(&word, names()));
        }
        let hint = if meant.is_empty() {
            "/model alone lists the catalogue".to_owned()
        } else {
            format!("did you mean {}?", meant.join(", "))
        };
        Err(problem.hint(format!("the model stays as it was; {hint}")))
    }
}

/// The small numbers in a name. A dated one has none, since it repeats a plainer name.
fn version(model: &str) -> Vec<u32> {
    let numbers = model.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
    let numbers: Vec<u32> = numbers.collect();
    if numbers.iter().all(|number| *number < 30) { numbers } else { Vec::new() }
}

fn full_name(offer: &Offer) -> String {
    format!("{}/{}", offer.provider, offer.model)
}

fn facts(offer: &Offer) -> Vec<String> {
    let price = offer.price.as_ref().map(|it| format!("${}/{}", it.rates.input, it.rates.output));
    price.into_iter().chain(offer.window.map(|tokens| format!("{}k", tokens / 1000))).collect()
}
