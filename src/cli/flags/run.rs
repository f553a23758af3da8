//! Flags of the loop and of the test loop.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use crate::config::Layer;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Tests")]
pub struct TestFlags {
    /// The command that runs the tests [default: detected]
    #[arg(long, value_name = "CMD")]
    test_command: Option<String>,
    /// A lint or type-check command that must pass too
    #[arg(long, value_name = "CMD")]
    lint_command: Option<String>,
    /// Attempts before the test loop gives up [default: 3]
    #[arg(long, value_name = "N")]
    max_iterations: Option<NonZeroU32>,
    /// Time limit of one test run [default: 1800]
    #[arg(long, value_name = "SECONDS")]
    test_timeout: Option<NonZeroU64>,
}

impl TestFlags {
    /// Naming a command on the command line asks for the test loop.
    pub fn names_a_command(&self) -> bool {
        self.test_command.is_some() || self.lint_command.is_some()
    }

    pub fn apply(&self, layer: &mut Layer) {
        layer.set("test_command", self.test_command.as_ref());
        layer.set("lint_command", self.lint_command.as_ref());
        layer.set("max_iterations", self.max_iterations);
        layer.set("test_timeout", self.test_timeout);
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Budgets")]
pub struct BudgetFlags {
    /// Model requests in the whole run [default: 100]
    #[arg(long, value_name = "N")]
    max_steps: Option<NonZeroU32>,
    /// Input and output tokens in the whole run
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU64>,
    /// Cost of the whole run; needs the model's price
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Duration of the whole run
    #[arg(long, value_name = "SECONDS")]
    max_seconds: Option<NonZeroU64>,
    /// Size of the first request, instruction files aside [default: 6000]
    #[arg(long, value_name = "N")]
    first_request_tokens: Option<NonZeroU64>,
}

impl BudgetFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.set("max_steps", self.max_steps);
        layer.set("max_tokens", self.max_tokens);
        layer.set("max_cost", self.max_cost);
        layer.set("max_seconds", self.max_seconds);
        layer.set("first_request_tokens", self.first_request_tokens);
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Access")]
pub struct AccessFlags {
    /// Another folder that the agent may read and edit
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// Refuse everything that could change a file
    #[arg(long)]
    read_only: bool,
    /// Run no hooks
    #[arg(long, overrides_with = "hooks")]
    no_hooks: bool,
    #[arg(long, hide = true)]
    hooks: bool,
}

impl AccessFlags {
    pub fn apply(&self, layer: &mut Layer) {
        let absolute = |folder: &PathBuf| std::path::absolute(folder).unwrap_or(folder.clone());
        let folders: Vec<_> = self.add_dir.iter().map(absolute).collect();
        layer.set("add_dirs", (!folders.is_empty()).then_some(folders));
        layer.switch("read_only", self.read_only, false);
        layer.switch("run_hooks", self.hooks, self.no_hooks);
    }
}
