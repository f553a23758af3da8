//! Settings of the loop and of the test loop.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use super::setting::{nonzero, section};

section! {
    #[derive(Debug)]
    pub struct RunSettings {
        // The two commands are harmless because they pass the gate, and so run in the sandbox.
        Tests {
            /// The command that runs the tests.
            test_command: Option<String>, unset("detected"), flag("CMD"), harmless(),
                variable("SNAPCONTEXT_TEST_COMMAND");
            /// A lint or type-check command that must pass too.
            lint_command: Option<String>, flag("CMD"), harmless();
            /// Attempts before the test loop gives up.
            max_iterations: NonZeroU32 = nonzero!(3), flag("N"), harmless();
            /// Seconds for one test run.
            test_timeout: NonZeroU64 = nonzero!(1800), flag("SECONDS"), harmless();
            /// In a slower suite, the failing tests run first.
            slow_suite_seconds: u64 = 20, harmless();
            /// Fail unless a test fails without the change and passes with it.
            require_proof: bool, switch(), harmless();
            /// Exit 0 for a proven change although tests that failed before still fail.
            allow_old_failures: bool, switch();
            /// Tests, files or globs of them that may be deleted or rewritten.
            may_change_tests: Vec<String>, flag("PATTERN");
            /// Time for finding the hunks that no witness notices; 0 for none.
            hunk_check_seconds: u64 = 10, flag("SECONDS"), harmless();
        }
        Budgets {
            /// Model requests in a run.
            max_steps: NonZeroU32 = nonzero!(100), flag("N");
            /// Input and output tokens in a run.
            max_tokens: Option<NonZeroU64>, flag("N");
            /// US dollars for a run, failed attempts included.
            max_cost: Option<f64>, flag("USD");
            /// Duration of a run.
            max_seconds: Option<NonZeroU64>, flag("SECONDS");
            /// Size of the first request, instruction files aside.
            first_request_tokens: NonZeroU64 = nonzero!(6000), flag("N");
        }
        Access {
            /// More folders that the agent may read and edit.
            add_dirs: Vec<PathBuf>, flag("DIR"), named("add-dir");
            /// Refuse everything that could change a file.
            read_only: bool, switch();
        }
        Display {
            /// Show the model's reasoning.
            show_reasoning: bool, switch(), harmless(), variable("SNAPCONTEXT_SHOW_REASONING");
        }
        EveryCommand {
            /// Ask before edits.
            confirm: bool = true, off_switch("Do not ask before edits"), opposite("confirm");
            /// Show whole tool results and usage, and write a log.
            debug: bool, switch(), variable("SNAPCONTEXT_DEBUG");
        }
    }
}
