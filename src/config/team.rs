//! Settings of plans, the team and the choice of a model by kind of task.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setting::{nonzero, section};

section! {
    #[derive(Debug)]
    pub struct TeamSettings {
        Team {
            /// Steps of a plan at a time; 0 is one for each processor.
            parallel: Option<usize>, unset("1; in a team, max_parallel"), flag("N");
            /// Have an Architect plan, Programmers implement and a QA Tester attack each step.
            multi_agent: bool, switch(), variable("SNAPCONTEXT_MULTI_AGENT");
            /// Let the model hand questions to sub-agents.
            sub_agents: bool, switch();
            /// Programmers, sub-agents or best-of attempts at a time.
            max_parallel: NonZeroUsize = nonzero!(3), flag("N");
            /// The team has a QA Tester.
            qa_tester: bool = true,
                off_switch("Leave the QA Tester out of the team"), opposite("qa-tester");
            /// How often the QA Tester may send a step back.
            qa_iterations: u32 = 2, flag("N");
            /// How hard the QA Tester looks.
            qa_severity: Severity = Severity::Medium, flag("LEVEL");
        }
        Routing {
            /// A provider and model for each kind of task; the keys below outrank it.
            model_routing: Routing;
            /// Choose the model by the task, unless a flag names one.
            route_models: bool = true,
                off_switch("Use one model for every kind of task"), named("no-model-routing"),
                opposite("model-routing");
            /// Move on to another model when one is unavailable.
            model_fallback: Option<bool>, unset("true"),
                off_switch("Do not move on to another model when one is unavailable"),
                opposite("model-fallback");
            /// Words from which a task is complex.
            complexity_threshold: Option<usize>, unset("100"), flag("N");
            /// Models to try first for a simple task.
            local_models: Option<Vec<String>>, flag("PROVIDER/MODEL"), several_at_once();
            /// Models to try first for a complex task.
            cloud_models: Option<Vec<String>>, flag("PROVIDER/MODEL"), several_at_once();
        }
    }
}

/// How hard the QA Tester looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(clap::ValueEnum)]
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

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Route {
    #[serde(alias = "proveedor")]
    pub provider: Option<String>,
    #[serde(alias = "modelo")]
    pub model: Option<String>,
}

/// A task past any of these tries the cloud models first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Complexity {
    #[serde(alias = "longitud_consulta")]
    pub words: Option<usize>,
    #[serde(alias = "tamano_archivo")]
    pub file_lines: Option<usize>,
    #[serde(alias = "num_archivos")]
    pub files: Option<usize>,
}
