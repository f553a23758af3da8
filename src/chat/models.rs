//! Which model answers, and how hard it thinks.

use std::sync::Arc;

use clap::ValueEnum;

use super::{Chat, Choice, Update};
use crate::config::{Effort, ModelSettings};
use crate::platform::problem::Problem;
use crate::provider::{Model, Provider};
use crate::run::{RunRequest, Strategy, Until};

impl Chat {
    /// The model that answers messages. `/fix` and `/plan` are routed as on the command line.
    pub(super) async fn model(&mut self) -> Result<Arc<dyn Model>, Problem> {
        self.connect(&self.model_settings()).await
    }

    fn model_settings(&self) -> ModelSettings {
        RunRequest::new("", Until::Replied, Strategy::OneAgent).model_settings(self.project())
    }

    async fn connect(&mut self, settings: &ModelSettings) -> Result<Arc<dyn Model>, Problem> {
        let model = self.runner.connect(settings).await?;
        let status = self.report.status();
        if status.model.as_ref() != Some(model.info()) || status.effort != settings.effort {
            self.report.update(|status| {
                status.model = Some(model.info().clone());
                status.effort = settings.effort;
                if let Some(used) = &mut status.context {
                    used.window = model.info().window;
                }
            });
        }
        Ok(model)
    }

    /// Takes `MODEL`, `PROVIDER` or `PROVIDER/MODEL`.
    pub(super) async fn switch_model(&mut self, name: &str) -> Result<(), Problem> {
        if name.is_empty() {
            return self.offer_models().await;
        }
        let mut settings = self.model_settings();
        let (first, rest) = name.split_once('/').unwrap_or((name, ""));
        (settings.provider, settings.model) = match Provider::named(first) {
            Ok(provider) => (Some(provider.name.into()), Some(rest.into())),
            Err(_) => (self.other_provider_of(name).or(settings.provider), Some(name.into())),
        };
        let model = self.runner.connect(&settings).await?;
        self.check_model(&settings, model.info()).await?;
        self.connect(&settings).await?;
        // As with --model, a model that the user names does all of the work.
        self.runner.project.settings.model = settings;
        self.runner.project.settings.team.route_models = false;
        self.report.note(format!("The model is {}/{}.", model.info().provider, model.info().model));
        Ok(())
    }

    pub(super) async fn switch_provider(&mut self, name: &str) -> Result<(), Problem> {
        if !name.is_empty() {
            Provider::named(name.split('/').next().unwrap_or(name))?;
        }
        self.switch_model(name).await
    }

    pub(super) async fn set_effort(&mut self, level: &str) -> Result<(), Problem> {
        let levels = Effort::value_variants().iter().map(|it| format!("{it:?}").to_lowercase());
        let levels: Vec<String> = levels.chain(["default".into()]).collect();
        if level.is_empty() {
            let choices = levels.iter().map(|it| Choice::new(it, "", format!("/effort {it}")));
            self.report.send(Update::Choose { title: "Effort".into(), choices: choices.collect() });
            return Ok(());
        }
        if !levels.iter().any(|known| known.eq_ignore_ascii_case(level)) {
            return Err(Problem::usage(format!("`{level}` is not a level of effort"))
                .hint(format!("the levels are {}", levels.join(", "))));
        }
        let effort = Effort::from_str(level, true).ok();
        self.connect(&ModelSettings { effort, ..self.model_settings() }).await?;
        self.runner.project.settings.model.effort = effort;
        self.report.note(format!("The effort is {level}."));
        Ok(())
    }
}
