//! Settings of plans, the team and the choice of a model by kind of task.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct TeamSettings {
    /// Steps at a time; 0 is one for each processor. Unset, it is 1, or `max_parallel` in a team.
    pub parallel: Option<usize>,
    /// Programmers, sub-agents or best-of attempts at a time.
    pub max_parallel: NonZeroUsize,
    pub multi_agent: bool,
    /// Tell the model of the `delegate` tool.
    pub sub_agents: bool,
    pub qa_tester: bool,
    /// How often the QA Tester may send a step back.
    pub qa_iterations: u32,
    pub qa_severity: Severity,
    pub model_routing: Routing,
    pub route_models: bool,
    /// These four outrank their counterparts in `model_routing`.
    pub model_fallback: Option<bool>,
    pub complexity_threshold: Option<usize>,
    pub local_models: Option<Vec<String>>,
    pub cloud_models: Option<Vec<String>>,
}

impl Default for TeamSettings {
    fn default() -> Self {
        Self {
            parallel: None,
            max_parallel: const { NonZeroUsize::new(3).unwrap() },
            multi_agent: false,
            sub_agents: false,
            qa_tester: true,
            qa_iterations: 2,
            qa_severity: Severity::Medium,
            model_routing: Routing::default(),
            route_models: true,
            model_fallback: None,
            complexity_threshold: None,
            local_models: None,
            cloud_models: None,
        }
    }
}

impl Section for TeamSettings {
    const VARIABLES: &[(&str, &str)] = &[("SNAPCONTEXT_MULTI_AGENT", "multi_agent")];
}

/// How hard the QA Tester looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[serde(alias = "baja")]
    #[value(alias = "baja")]
    Low,
    #[serde(alias = "media")]
    #[value(alias = "media")]
    Medium,
    #[serde(alias = "alta")]
    #[value(alias = "alta")]
    High,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Routing {
    #[serde(alias = "planificacion_simple")]
    pub planning: Option<Route>,
    #[serde(alias = "edicion_critica")]
    pub editing: Option<Route>,
    #[serde(alias = "razonamiento_complejo")]
    pub reasoning: Option<Route>,
    #[serde(alias = "busqueda_semantica")]
    pub search: Option<Route>,
    #[serde(alias = "chat_general")]
    pub chat: Option<Route>,
    /// `provider/model` names. These two lists outrank the kinds of task.
    #[serde(alias = "prioridad_local")]
    pub local_models: Vec<String>,
    #[serde(alias = "prioridad_nube")]
    pub cloud_models: Vec<String>,
    #[serde(alias = "fallback_automatico")]
    pub fallback: Option<bool>,
    #[serde(alias = "umbral_complejidad")]
    pub complexity: Complexity,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    #[serde(alias = "proveedor")]
    pub provider: Option<String>,
    #[serde(alias = "modelo")]
    pub model: Option<String>,
}

/// A task past any of these tries the cloud models first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Complexity {
    #[serde(alias = "longitud_consulta")]
    pub words: Option<usize>,
    #[serde(alias = "tamano_archivo")]
    pub file_lines: Option<usize>,
    #[serde(alias = "num_archivos")]
    pub files: Option<usize>,
}
