//! Works out how llama.cpp's server is to be started: which program, model and device.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::gpu::{IntelGpu, Lack, intel_gpu};
use crate::config::ModelSettings;
use crate::provider::ProviderError;

/// At 4 bits and with this window, it fits the 10 GB of an Arc B570.
const DEFAULT_MODEL: &str = "Qwen/Qwen3-8B-GGUF";
const DEFAULT_WINDOW: u64 = 16_384;
const TIME_TO_LIST: Duration = Duration::from_secs(60);
const INSTALL: &str = if cfg!(windows) {
    "winget install llama.cpp"
} else {
    "conda install -c conda-forge \"llama.cpp=*=vulkan*\""
};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Launch {
    pub program: PathBuf,
    pub weights: Weights,
    pub window: u64,
    pub offline: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Weights {
    File(PathBuf),
    /// `owner/name:QUANTISATION`
    Hub(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Device {
    Gpu {
        /// Such as `Vulkan0`.
        id: String,
        name: String,
    },
    /// With the reason, unless the user asked for it.
    Cpu(Option<Lack>),
}

impl Launch {
    pub fn of(model: Option<&str>, settings: &ModelSettings) -> Result<Self, ProviderError> {
        Ok(Self {
            program: program(settings)?,
            weights: Weights::named(model.unwrap_or(DEFAULT_MODEL), settings)?,
            window: settings.context_window.unwrap_or(DEFAULT_WINDOW),
            offline: settings.local,
        })
    }

    pub fn arguments(&self, device: &Device, port: u16) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = match &self.weights {
            Weights::File(path) => vec!["--model".into(), path.into()],
            Weights::Hub(name) => vec!["--hf-repo".into(), name.into()],
        };
        let device = match device {
            Device::Gpu { id, .. } => id,
            Device::Cpu(_) => "none",
        };
        let options = [
            ("--alias", self.weights.name()),
            ("--host", "127.0.0.1".into()),
            ("--port", port.to_string()),
            ("--ctx-size", self.window.to_string()),
            // More slots would split the window between them.
            ("--parallel", "1".into()),
            ("--device", device.into()),
        ];
        arguments.extend(options.into_iter().flat_map(|(name, value)| [name.into(), value.into()]));
        arguments.extend(["--jinja".into(), "--no-webui".into()]);
        arguments.extend(self.offline.then(|| "--offline".into()));
        arguments
    }
}

impl Weights {
    fn named(model: &str, settings: &ModelSettings) -> Result<Self, ProviderError> {
        let path = match (model.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => model.into(),
        };
        if let Some(file) = std::path::absolute(path).ok().filter(|path| path.is_file()) {
            return Ok(Self::File(file));
        }
        let (repository, given) =
            model.split_once(':').map_or((model, None), |it| (it.0, Some(it.1)));
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let parts = repository.split_once('/').filter(|it| is_name(it.0) && is_name(it.1));
        if parts.is_none() || model.to_lowercase().ends_with(".gguf") {
            return Err(ProviderError::settings(
                format!("the model {model:?} is neither a file nor a Hugging Face repository"),
                format!("give --xpu-model a .gguf file, or a name like {DEFAULT_MODEL}"),
            ));
        }
        // llama.cpp reads GGUF alone, and this is how publishers name that edition of a model.
        let edition = if repository.to_lowercase().contains("gguf") { "" } else { "-GGUF" };
        let bits = quantisation(given.or(settings.xpu.low_bit.as_deref()).unwrap_or("sym_int4"));
        Ok(Self::Hub(format!("{repository}{edition}:{bits}")))
    }

    pub fn name(&self) -> String {
        match self {
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Hub(name) => name.clone(),
        }
    }
}

/// llama.cpp's name for the nearest to one of IPEX-LLM's. Its own names pass as they are.
fn quantisation(low_bit: &str) -> &str {
    match low_bit {
        "sym_int4" | "asym_int4" | "int4" | "nf4" | "fp4" => "Q4_K_M",
        "sym_int5" | "asym_int5" => "Q5_K_M",
        "fp6" => "Q6_K",
        "sym_int8" | "int8" | "fp8" => "Q8_0",
        "fp16" => "F16",
        other => other,
    }
}

pub(super) fn program(settings: &ModelSettings) -> Result<PathBuf, ProviderError> {
    let name = settings.xpu.server.as_deref().unwrap_or("llama-server".as_ref());
    let found = if name.is_absolute() { which::which(name) } else { which::which_global(name) };
    found.map_err(|_| {
        ProviderError::settings(
            format!(
                "--provider xpu needs llama.cpp's server, and {} was not found",
                name.display()
            ),
            format!("run `{INSTALL}`, or set XPU_BASE_URL to a running server"),
        )
    })
}

/// The program's own list decides: only it knows which drivers it can load.
pub(super) async fn device(
    program: &Path,
    settings: &ModelSettings,
) -> Result<Device, ProviderError> {
    let wanted = settings.xpu.device.as_deref().unwrap_or("xpu");
    if wanted.eq_ignore_ascii_case("cpu") {
        return Ok(Device::Cpu(None));
    }
    let listed = devices(program).await?;
    let mut intel: Vec<_> = listed.iter().filter(|(_, name)| name.contains("Intel")).collect();
    // Integrated GPUs are called Arc too, but have no model number after that.
    intel.sort_by_key(|(id, name)| {
        (!name.contains("Arc"), name.contains("Arc(TM) Graphics"), !id.starts_with("SYCL"))
    });
    let chosen = match wanted {
        "xpu" | "xpu:0" | "auto" => intel.first().copied(),
        _ => Some(listed.iter().find(|(id, _)| id.eq_ignore_ascii_case(wanted)).ok_or_else(
            || {
                let ids = listed.iter().map(|(id, _)| id.as_str()).chain(["xpu", "cpu"]);
                let hint = format!("choose one of {}", ids.collect::<Vec<_>>().join(", "));
                ProviderError::settings(format!("xpu.device names no device: {wanted:?}"), hint)
            },
        )?),
    };
    Ok(match chosen.cloned() {
        Some((id, name)) => Device::Gpu { id, name },
        None => Device::Cpu(Some(why_no_gpu(intel_gpu()))),
    })
}

fn why_no_gpu(gpu: Option<IntelGpu>) -> Lack {
    match gpu {
        None => Lack {
            what: "no Intel GPU was found".into(),
            remedy: "set xpu.device to \"cpu\" if that is what you want".into(),
        },
        Some(IntelGpu { name, lack: Some(lack), .. }) => {
            Lack { what: format!("{name} was found, but {}", lack.what), ..lack }
        }
        Some(IntelGpu { name, .. }) => Lack {
            what: format!("{name} was found, but this llama-server is not built for it"),
            remedy: format!("run `{INSTALL}`"),
        },
    }
}

/// Reads lines like `  SYCL0: Intel(R) Arc(TM) B580 Graphics (11875 MiB, 10484 MiB free)`.
async fn devices(program: &Path) -> Result<Vec<(String, String)>, ProviderError> {
    let mut command = tokio::process::Command::new(program);
    let listing = command.arg("--list-devices").stdin(Stdio::null()).kill_on_drop(true).output();
    let broken = |why: &str| {
        ProviderError::settings(
            format!("{} does not work: {why}", program.display()),
            format!("a SYCL build needs `source /opt/intel/oneapi/setvars.sh`; or run `{INSTALL}`"),
        )
    };
    let output = tokio::time::timeout(TIME_TO_LIST, listing).await;
    let output = output.map_err(|_| broken("it hangs"))?.map_err(|it| broken(&it.to_string()))?;
    let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    if !output.status.success() {
        return Err(broken(text.trim().lines().next_back().unwrap_or("it failed in silence")));
    }
    let lines = text.lines().skip_while(|line| !line.starts_with("Available devices"));
    let device = |line: &str| {
        let (id, rest) = line.strip_prefix("  ")?.split_once(": ")?;
        Some((id.to_owned(), rest.rsplit_once(" (").map_or(rest, |it| it.0).to_owned()))
    };
    Ok(lines.filter_map(device).collect())
}
