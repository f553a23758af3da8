//! Settings of the model server that `--provider xpu` starts.

use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct XpuSettings {
    /// A GGUF file, or a Hugging Face repository of them.
    pub model: Option<String>,
    pub max_tokens: Option<NonZeroU64>,
    pub temperature: Option<f64>,
    /// `xpu` for the best Intel GPU, `cpu`, or one of llama.cpp's device names.
    pub device: Option<String>,
    /// Which of a repository's files is taken.
    pub low_bit: Option<String>,
    /// The `llama-server` program, when it is not the one on PATH.
    pub server: Option<PathBuf>,
}
