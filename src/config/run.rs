//! Settings of the loop and of the test loop.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSettings {
    pub confirm: bool,
    pub read_only: bool,
    pub show_reasoning: bool,
    pub debug: bool,
    pub add_dirs: Vec<PathBuf>,
    pub first_request_tokens: NonZeroU64,
    pub max_steps: NonZeroU32,
    pub max_tokens: Option<NonZeroU64>,
    pub max_cost: Option<f64>,
    pub max_seconds: Option<NonZeroU64>,
    pub test_command: Option<String>,
    pub lint_command: Option<String>,
    pub max_iterations: NonZeroU32,
    pub test_timeout: NonZeroU64,
    /// From this duration on, a suite counts as slow and the failing tests are run first.
    pub slow_suite_seconds: u64,
}

impl Default for RunSettings {
    fn default() -> Self {
        Self {
            confirm: true,
            read_only: false,
            show_reasoning: false,
            debug: false,
            add_dirs: Vec::new(),
            first_request_tokens: const { NonZeroU64::new(6000).unwrap() },
            max_steps: const { NonZeroU32::new(100).unwrap() },
            max_tokens: None,
            max_cost: None,
            max_seconds: None,
            test_command: None,
            lint_command: None,
            max_iterations: const { NonZeroU32::new(3).unwrap() },
            test_timeout: const { NonZeroU64::new(1800).unwrap() },
            slow_suite_seconds: 20,
        }
    }
}

impl Section for RunSettings {
    const VARIABLES: &[(&str, &str)] = &[
        ("SNAPCONTEXT_TEST_COMMAND", "test_command"),
        ("SNAPCONTEXT_COMANDO_TEST", "test_command"),
        ("SNAPCONTEXT_SHOW_REASONING", "show_reasoning"),
        ("SNAPCONTEXT_MOSTRAR_RAZONAMIENTO", "show_reasoning"),
        ("SNAPCONTEXT_DEBUG", "debug"),
        ("SNAPCONTEXT_DEPURAR", "debug"),
    ];
    // The two commands pass the gate like any other, so they run in the sandbox.
    const HARMLESS: &[&str] = &[
        "test_command",
        "lint_command",
        "test_timeout",
        "slow_suite_seconds",
        "max_iterations",
        "show_reasoning",
    ];
}
