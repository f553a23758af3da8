//! Flags of plans, the team and model routing.

use std::num::NonZeroUsize;

use crate::config::{Layer, Severity};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Plans and the team")]
pub struct TeamFlags {
    /// Steps of a plan at a time; 0 is one for each processor [default: 1]
    #[arg(long, value_name = "N")]
    parallel: Option<usize>,
    /// Have an Architect plan, Programmers implement and a QA Tester attack each step
    #[arg(long)]
    multi_agent: bool,
    /// Let the model hand questions to sub-agents
    #[arg(long)]
    sub_agents: bool,
    /// Programmers, sub-agents or best-of attempts at a time [default: 3]
    #[arg(long, value_name = "N")]
    max_parallel: Option<NonZeroUsize>,
    /// Leave the QA Tester out of the team
    #[arg(long, overrides_with = "qa_tester")]
    no_qa_tester: bool,
    #[arg(long, hide = true)]
    qa_tester: bool,
    /// How often the QA Tester may send a step back [default: 2]
    #[arg(long, value_name = "N")]
    qa_iterations: Option<u32>,
    /// How hard the QA Tester looks [default: medium]
    #[arg(long, value_name = "LEVEL")]
    qa_severity: Option<Severity>,
    /// Use one model for every kind of task
    #[arg(long, overrides_with = "model_routing")]
    no_model_routing: bool,
    #[arg(long, hide = true)]
    model_routing: bool,
    /// Do not move on to another model when one is unavailable
    #[arg(long, overrides_with = "model_fallback")]
    no_model_fallback: bool,
    #[arg(long, hide = true)]
    model_fallback: bool,
    /// Words from which a task tries the cloud models first [default: 100]
    #[arg(long, value_name = "N")]
    complexity_threshold: Option<usize>,
    /// Models to try first for a simple task
    #[arg(long, value_name = "PROVIDER/MODEL", num_args = 1.., value_delimiter = ',')]
    local_models: Option<Vec<String>>,
    /// Models to try first for a complex task
    #[arg(long, value_name = "PROVIDER/MODEL", num_args = 1.., value_delimiter = ',')]
    cloud_models: Option<Vec<String>>,
}

impl TeamFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.set("parallel", self.parallel);
        layer.switch("multi_agent", self.multi_agent, false);
        layer.switch("sub_agents", self.sub_agents, false);
        layer.set("max_parallel", self.max_parallel);
        layer.switch("qa_tester", self.qa_tester, self.no_qa_tester);
        layer.set("qa_iterations", self.qa_iterations);
        layer.set("qa_severity", self.qa_severity);
        layer.switch("route_models", self.model_routing, self.no_model_routing);
        layer.switch("model_fallback", self.model_fallback, self.no_model_fallback);
        layer.set("complexity_threshold", self.complexity_threshold);
        layer.set("local_models", self.local_models.as_ref());
        layer.set("cloud_models", self.cloud_models.as_ref());
    }
}
