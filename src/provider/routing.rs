//! Chooses a model by the kind of task.

use serde::Serialize;

use crate::config::{Complexity, ModelSettings, Project};
use crate::provider::Provider;

const RISKY: &[&str] =
    &["rm -rf", "drop table", "migrat", "migraci", "sudo ", "security", "seguridad"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Planning,
    Editing,
    Reasoning,
    Search,
    Chat,
}

/// The model settings for a task, routed or not.
pub fn settings(project: &Project, kind: Kind, task: &str) -> ModelSettings {
    route(project, kind, task)
        .unwrap_or_else(|| with_spares(project, project.settings.model.clone(), Vec::new()))
}

/// `None` when routing has nothing to say.
pub(crate) fn route(project: &Project, kind: Kind, task: &str) -> Option<ModelSettings> {
    let (team, usual) = (&project.settings.team, &project.settings.model);
    let routing = &team.model_routing;
    if !team.route_models || project.is_flag("provider") || project.is_flag("model") {
        return None;
    }
    let local = team.local_models.as_ref().unwrap_or(&routing.local_models);
    let cloud = team.cloud_models.as_ref().unwrap_or(&routing.cloud_models);
    let cloud = if usual.local { &[][..] } else { cloud };
    let limits = Complexity {
        words: team.complexity_threshold.or(routing.complexity.words),
        ..routing.complexity
    };
    let order = match !cloud.is_empty() && is_complex(project, task, limits) {
        true => [cloud, local].concat(),
        false => [local, cloud].concat(),
    };
    let (chosen, spares) = match order.split_first() {
        Some((first, rest)) => (named(project, first), rest.to_vec()),
        None => {
            let route = match kind {
                Kind::Planning => &routing.planning,
                Kind::Editing => &routing.editing,
                Kind::Reasoning => &routing.reasoning,
                Kind::Search => &routing.search,
                Kind::Chat => &routing.chat,
            };
            let route = route.clone()?;
            let provider = route.provider.as_deref().and_then(|name| Provider::named(name).ok());
            if usual.local && provider.is_some_and(|it| it.is_hosted() && it.name != "openai") {
                return None;
            }
            (other(usual, route.provider, route.model), Vec::new())
        }
    };
    Some(with_spares(project, chosen, spares))
}

fn with_spares(project: &Project, mut chosen: ModelSettings, spares: Vec<String>) -> ModelSettings {
    let team = &project.settings.team;
    match team.model_fallback.or(team.model_routing.fallback) {
        Some(false) => chosen.fallback_models.clear(),
        _ => drop(chosen.fallback_models.splice(..0, spares)),
    }
    chosen
}

/// `provider/model`, or a model of the usual provider.
pub(crate) fn named(project: &Project, name: &str) -> ModelSettings {
    let (provider, model) = match name.split_once('/') {
        Some((provider, model)) if Provider::named(provider).is_ok() => (Some(provider), model),
        _ => (None, name),
    };
    other(&project.settings.model, provider.map(str::to_owned), Some(model.to_owned()))
}

fn other(usual: &ModelSettings, provider: Option<String>, model: Option<String>) -> ModelSettings {
    let provider = provider.or(usual.provider.clone());
    // The configured window describes the usual model alone.
    ModelSettings { provider, model, context_window: None, ..usual.clone() }
}

fn is_complex(project: &Project, task: &str, limits: Complexity) -> bool {
    let words = || task.split_whitespace();
    let named = words().map(|word| {
        project.root.join(word.trim_matches(|c| "`'\",;:()".contains(c)).trim_end_matches('.'))
    });
    let files: std::collections::BTreeSet<_> = named.filter(|path| path.is_file()).collect();
    let lines =
        |path| std::fs::read(path).map_or(0, |bytes| memchr::memchr_iter(b'\n', &bytes).count());
    let lowered = task.to_lowercase();
    words().count() > limits.words.unwrap_or(100)
        || files.len() > limits.files.unwrap_or(3)
        || RISKY.iter().any(|word| lowered.contains(word))
        || files
            .iter()
            .filter(|path| path.starts_with(&project.root))
            .any(|path| lines(path) > limits.file_lines.unwrap_or(1000))
}
