//! The models of one job. All who use a provider slow down together when it asks one to wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep_until};

use super::Role;
use crate::config::{ModelSettings, Project};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::provider::routing::Kind;
use crate::provider::{
    self, Model, ModelInfo, Progress, ProviderError, Reply, Request, Terms, routing,
};

/// Until when each provider is to be left alone.
type Pauses = Arc<Mutex<HashMap<String, Instant>>>;

pub struct Models {
    project: Project,
    usual: Arc<dyn Model>,
    routed: tokio::sync::Mutex<HashMap<String, Arc<dyn Model>>>,
    pauses: Pauses,
}

impl Models {
    pub fn new(usual: Arc<dyn Model>, project: Project) -> Self {
        let pauses = Pauses::default();
        let usual = Arc::new(Paced { model: usual, pauses: pauses.clone() });
        Self { project, usual, routed: Default::default(), pauses }
    }

    pub async fn for_role(&self, role: &Role, task: &str) -> Result<Arc<dyn Model>, Problem> {
        let settings = match &role.model {
            Some(model) => Some(routing::named(&self.project, model)),
            // The job's own model may be the one routed for editing, which is not for others.
            None => routing::route(&self.project, role.kind, task).or_else(|| {
                routing::route(&self.project, Kind::Editing, task)
                    .map(|_| self.project.settings.model.clone())
            }),
        };
        let Some(settings) = settings else { return Ok(self.usual.clone()) };
        let ModelSettings { provider, model, .. } = &settings;
        let name = format!("{provider:?}/{model:?}");
        let mut routed = self.routed.lock().await;
        if let Some(model) = routed.get(&name) {
            return Ok(model.clone());
        }
        let model: Arc<dyn Model> = provider::connect(&settings).await?.into();
        crate::agent::require_price(&self.project, model.info())?;
        let model = Arc::new(Paced { model, pauses: self.pauses.clone() });
        Ok(routed.entry(name).or_insert(model).clone())
    }
}

struct Paced {
    model: Arc<dyn Model>,
    pauses: Pauses,
}

impl Paced {
    fn paused_until(&self) -> Option<Instant> {
        let pauses = self.pauses.locked();
        pauses.get(&self.info().provider).copied().filter(|until| *until > Instant::now())
    }

    fn pause_until(&self, until: Instant) {
        let mut pauses = self.pauses.locked();
        let pause = pauses.entry(self.info().provider.clone()).or_insert(until);
        *pause = until.max(*pause);
    }
}

impl Model for Paced {
    fn info(&self) -> &ModelInfo {
        self.model.info()
    }

    fn reply_on<'a>(
        &'a self,
        terms: Terms<'a>,
        request: Request<'a>,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        Box::pin(async move {
            while let Some(until) = self.paused_until() {
                sleep_until(until).await;
            }
            let watching = |news: Progress| {
                if let Progress::Retrying { wait, .. } = &news {
                    self.pause_until(Instant::now() + *wait);
                }
                progress(news);
            };
            self.model.reply_on(terms, request, &watching).await
        })
    }
}
