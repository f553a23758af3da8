//! Moves on to the next model that the user listed when one cannot answer, and stays there.

use std::sync::OnceLock;

use futures_util::future::BoxFuture;

use super::choose::{open, split_qualified};
use super::client::Client;
use super::error::Kind;
use super::{Model, ModelInfo, Progress, Provider, ProviderError, Reply, Request, Terms, Waiter};
use crate::config::ModelSettings;

pub(super) struct Fallback {
    chosen: Client,
    spares: Vec<Spare>,
    settings: ModelSettings,
}

struct Spare {
    provider: &'static Provider,
    model: String,
    /// Set once this model's turn has come.
    client: OnceLock<Client>,
}

impl Fallback {
    pub fn new(chosen: Client, settings: &ModelSettings) -> Result<Self, ProviderError> {
        let spare = |name: &String| {
            let (provider, model) = split_qualified(name).ok_or_else(|| {
                ProviderError::settings(
                    format!("{name:?} in fallback_models does not start with a known provider"),
                    "write it as provider/model, like ollama/qwen3",
                )
            })?;
            Ok(Spare { provider, model: model.to_owned(), client: OnceLock::new() })
        };
        let spares = settings.fallback_models.iter().map(spare).collect::<Result<_, _>>()?;
        // The configured window describes the chosen model alone.
        let settings = ModelSettings { context_window: None, ..settings.clone() };
        Ok(Self { chosen, spares, settings })
    }

    /// The model in use, and the spares that are left after it.
    fn current(&self) -> (&Client, &[Spare]) {
        let mut spares = self.spares.iter().enumerate().rev();
        spares
            .find_map(|(at, spare)| Some((spare.client.get()?, &self.spares[at + 1..])))
            .unwrap_or((&self.chosen, &self.spares))
    }

    /// Takes spares off the list until one can be reached, and the meter allows it.
    async fn next_usable<'a>(
        &self,
        spares: &mut &'a [Spare],
        terms: Terms<'_>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Option<&'a Client> {
        let tell = |remark| progress(Progress::Notice(remark));
        while let Some(spare) = spares.split_off_first() {
            let opened = open(spare.provider, Some(&spare.model), &self.settings, &tell).await;
            let why = match opened {
                Ok(client) => match terms.meter.map(|meter| meter.allow(client.info())) {
                    Some(Err(problem)) if !client.info().is_priced() => problem.message,
                    _ => return Some(spare.client.get_or_init(|| client)),
                },
                Err(error) => error.message,
            };
            tell(format!("cannot fall back to {}/{}: {why}", spare.provider.name, spare.model));
        }
        None
    }
}

impl Model for Fallback {
    fn info(&self) -> &ModelInfo {
        self.current().0.info()
    }

    fn reply_on<'a>(
        &'a self,
        terms: Terms<'a>,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        Box::pin(async move {
            let (mut client, mut spares) = self.current();
            loop {
                let patience = if spares.is_empty() { terms.waiter } else { Waiter::Errand };
                let error = match client.ask(terms, patience, request, progress).await {
                    Err(error) if error.kind == Kind::Unavailable && !spares.is_empty() => error,
                    outcome => return outcome,
                };
                let next = self.next_usable(&mut spares, terms, progress).await;
                let may_wait =
                    terms.waiter != Waiter::Errand && self.settings.max_retries.is_none();
                let reason = match next {
                    Some(next) => {
                        client = next;
                        announcement(&error, next.info())
                    }
                    None if may_wait && error.is_passing => error.to_string(),
                    None => return Err(error),
                };
                tracing::warn!("{reason}");
                progress(Progress::Retrying { attempt: 1, wait: Default::default(), reason });
            }
        })
    }
}

fn announcement(error: &ProviderError, next: &ModelInfo) -> String {
    let caution = if next.is_priced() { "" } else { ", which has no price to add to the cost" };
    format!("{error}; falling back to {}/{}{caution}", next.provider, next.model)
}
