//! What `doctor` says about an Intel GPU.

use super::doctor::Check;
use crate::config::ModelSettings;
use crate::platform::problem::Problem;
use crate::provider::xpu::{self, Device, Lack};
use crate::provider::{self, configured_url};

const NAME: &str = "intel gpu";

/// `None` on a machine without an Arc card, unless the provider is `xpu`.
pub async fn doctor_check(settings: &ModelSettings) -> Option<Check> {
    let chosen = provider::intended(settings).filter(|provider| provider.name == "xpu");
    if chosen.is_some_and(|provider| configured_url(provider, settings).is_some()) {
        return None;
    }
    let card = xpu::intel_gpu().filter(|gpu| gpu.is_arc).map(|gpu| gpu.name);
    let suggestion = match (chosen, &card) {
        (Some(_), _) => "",
        (None, Some(_)) => "; `--provider xpu` runs a model on it",
        (None, None) => return None,
    };
    let card = card.as_deref().unwrap_or("no Arc card");
    Some(match xpu::device(settings).await.map_err(Problem::from) {
        Ok(Device::Gpu { id, name }) => {
            Check::ok(NAME, format!("{name} is ready as {id}{suggestion}"))
        }
        Ok(Device::Cpu(None)) => Check::ok(NAME, format!("{card}; xpu.device chooses the CPU")),
        Ok(Device::Cpu(Some(Lack { what, remedy }))) => {
            Check::warning(NAME, format!("{what}, so `--provider xpu` would use the CPU"), remedy)
        }
        Err(Problem { message, hint, .. }) => {
            Check::warning(NAME, format!("{card}: {message}"), hint.unwrap_or_default())
        }
    })
}
