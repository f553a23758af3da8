//! Which model answers, and how hard it thinks.

use std::sync::Arc;

use clap::ValueEnum;

use super::{Chat, Choice, Update};
use crate::config::{Effort, ModelSettings};
use crate::platform::problem::Problem;
use crate::provider::{self, Model, PROVIDERS, Provider};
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
            Err(_) => (settings.provider, Some(name.into())),
        };
        let model = self.connect(&settings).await?;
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

    async fn offer_models(&self) -> Result<(), Problem> {
        let settings = &self.project().settings.model;
        let current = self.report.status().model.map(|it| format!("{}/{}", it.provider, it.model));
        let keyed =
            PROVIDERS.iter().filter(|it| !settings.local && settings.api_key(it.name).is_some());
        let usual = keyed.filter_map(|it| Some(format!("{}/{}", it.name, it.default_model?)));
        let local = provider::running_ollama(settings).await.unwrap_or_default();
        let local = local.into_iter().map(|model| format!("ollama/{model}"));
        let mut choices: Vec<Choice> = Vec::new();
        for name in
            current.iter().chain(&settings.fallback_models).cloned().chain(usual).chain(local)
        {
            let detail = if Some(&name) == current.as_ref() { "in use" } else { "" };
            if choices.iter().all(|known| known.label != name) {
                choices.push(Choice::new(&name, detail, format!("/model {name}")));
            }
        }
        if choices.is_empty() {
            return Err(Problem::usage("no provider is set up").hint("run `snapcontext init`"));
        }
        let title = "Choose a model (for any other: /model NAME)".into();
        self.report.send(Update::Choose { title, choices });
        Ok(())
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
