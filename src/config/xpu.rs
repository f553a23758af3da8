//! Settings of the model server that `--provider xpu` starts.

use std::num::NonZeroU64;
use std::path::PathBuf;

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct XpuSettings {
        Model {
            /// A GGUF file or Hugging Face repository.
            model: Option<String>, unset("Qwen/Qwen3-8B-GGUF");
            /// For the provider xpu: the limit of one reply.
            max_tokens: Option<NonZeroU64>, unset("the window"),
                flag("N"), named("xpu-max-tokens"), implies("provider", "xpu");
            /// For the provider xpu: from 0 to 2.
            temperature: Option<f64>, unset("the model's"),
                flag("T"), named("xpu-temperature"), implies("provider", "xpu");
            /// `xpu`, `cpu`, or a device name of llama.cpp.
            device: Option<String>, unset("xpu");
            /// The quantisation to download.
            low_bit: Option<String>, unset("sym_int4");
            /// The `llama-server` program.
            server: Option<PathBuf>, unset("on PATH");
        }
    }
}
