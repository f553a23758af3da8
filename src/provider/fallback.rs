//! Moves on to the next model that the user listed when one cannot answer, and stays there. When
//! none is left, it goes back to the first that was only busy, and waits for that.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::BoxFuture;

use super::choose::{open, split_qualified};
use super::client::Client;
use super::error::Kind;
use super::{Model, ModelInfo, Progress, Provider, ProviderError, Reply, Request, Terms, Waiter};
use crate::config::ModelSettings;

pub(super) struct Fallback {
    chosen: Client,
    spares: Vec<Spare>,
    /// How many spares have been taken. The last of those is in use.
    taken: AtomicUsize,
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
        Ok(Self { chosen, spares, taken: AtomicUsize::new(0), settings })
    }

    /// The model in use, and the spares that are left after it.
    fn current(&self) -> (&Client, &[Spare]) {
        let (taken, left) = self.spares.split_at(self.taken.load(Ordering::Relaxed));
        (taken.last().and_then(|spare| spare.client.get()).unwrap_or(&self.chosen), left)
    }

    fn stay_before(&self, left: &[Spare]) {
        self.taken.store(self.spares.len() - left.len(), Ordering::Relaxed);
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
            let may_wait = terms.waiter != Waiter::Errand && self.settings.max_retries.is_none();
            let announce = |reason: String| {
                tracing::warn!("{reason}");
                progress(Progress::Retrying { attempt: 1, wait: Default::default(), reason });
            };
            let mut first_busy = None;
            loop {
                let is_last = spares.is_empty() && first_busy.is_none();
                let patience = if is_last { terms.waiter } else { Waiter::Errand };
                let error = match client.ask(terms, patience, request, progress).await {
                    Err(error) if !is_last && is_unusable(&error, first_busy.is_some()) => error,
                    outcome => return outcome,
                };
                if may_wait && error.is_passing {
                    first_busy.get_or_insert((client, spares));
                }
                if let Some(next) = self.next_usable(&mut spares, terms, progress).await {
                    self.stay_before(spares);
                    client = next;
                    announce(announcement(&error, next.info()));
                    continue;
                }
                let Some((busy, left)) = first_busy else { return Err(error) };
                self.stay_before(left);
                let ModelInfo { provider, model, .. } = busy.info();
                announce(format!("{error}; waiting for {provider}/{model}"));
                return busy.ask(terms, terms.waiter, request, progress).await;
            }
        })
    }
}

/// A spare that is set up wrongly must not end a run that could wait for a busy model.
fn is_unusable(error: &ProviderError, can_go_back: bool) -> bool {
    error.kind == Kind::Unavailable
        || (can_go_back && matches!(error.kind, Kind::Key | Kind::UnknownModel))
}

fn announcement(error: &ProviderError, next: &ModelInfo) -> String {
    let caution = if next.is_priced() { "" } else { ", which has no price to add to the cost" };
    format!("{error}; falling back to {}/{}{caution}", next.provider, next.model)
}
