//! Moves on to the next model that the user listed when one cannot answer, and stays there.

use std::sync::OnceLock;

use futures_util::future::BoxFuture;

use super::choose::{open, split_qualified};
use super::client::Client;
use super::error::Kind;
use super::{Model, ModelInfo, Progress, Provider, ProviderError, Reply, Request};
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
}

impl Model for Fallback {
    fn info(&self) -> &ModelInfo {
        self.current().0.info()
    }

    fn reply<'a>(
        &'a self,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        Box::pin(async move {
            let (client, spares) = self.current();
            let mut outcome = client.reply(request, progress).await;
            for spare in spares {
                let Some(error) = outcome.as_ref().err().filter(|e| e.kind == Kind::Unavailable)
                else {
                    break;
                };
                let name = format!("{}/{}", spare.provider.name, spare.model);
                let tell = |remark| progress(Progress::Notice(remark));
                match open(spare.provider, Some(&spare.model), &self.settings, &tell).await {
                    Ok(client) => {
                        let reason = format!("{error}; falling back to {name}");
                        tracing::warn!("{reason}");
                        progress(Progress::Retrying {
                            attempt: 1,
                            wait: Default::default(),
                            reason,
                        });
                        outcome =
                            spare.client.get_or_init(|| client).reply(request, progress).await;
                    }
                    Err(why) => {
                        progress(Progress::Notice(format!("cannot fall back to {name}: {why}")));
                    }
                }
            }
            outcome
        })
    }
}
