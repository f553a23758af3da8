//! Why a run or a command ended. Programs branch on this, never on a message.

use serde::{Deserialize, Serialize};

/// The exit codes that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    NotDone = 1,
    Usage = 2,
    Provider = 3,
    /// The change is proven, and tests that failed before still fail.
    OldFailures = 4,
    Interrupted = 130,
}

/// The names are the `stop` of a JSON result, so they never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Done,
    /// For a cause that has no name of its own.
    #[default]
    Failed,
    /// The command line or the settings are wrong.
    Usage,
    /// The provider could not be reached, or rejected the request.
    Provider,
    /// The provider has no model of that name.
    UnknownModel,
    Interrupted,
    StepLimit,
    TokenLimit,
    CostLimit,
    TimeLimit,
    /// The work does not fit into the model's window.
    ContextLimit,
    /// The model keeps repeating itself, or keeps failing.
    Stuck,
    ModelRefused,
    /// Nothing changed, because the rules, a hook or a person refused the changes.
    ChangesRefused,
    /// Nothing changed, because every change failed.
    ChangesFailed,
    TestsFailed,
    /// The test command found no test to run.
    NoTests,
    /// A test broke, or was bent or hidden.
    Refuted,
    /// The tests pass, none shows the change, and a proof was required.
    Unproven,
    /// The task asks for a change, and the model made none.
    NoChange,
    /// The change is proven, and tests that failed before still fail.
    OldFailures,
    /// The sandbox or a rule kept the tests from running.
    TestsBlocked,
    /// No valid pass covers the work.
    Unverified,
    /// The dev server or its page still has errors.
    ServerErrors,
    /// A person said no to a plan or a result.
    Declined,
    /// Somebody had to be asked, and nobody could be.
    NeedsApproval,
    /// One of the user's hooks ended the run.
    HookStopped,
    /// One of the repository's git hooks refused a commit.
    CommitRefused,
    StepFailed,
    /// The model wrote no valid plan.
    InvalidPlan,
}

impl Stop {
    pub fn exit(self) -> Exit {
        match self {
            Self::Done => Exit::Done,
            Self::OldFailures => Exit::OldFailures,
            Self::Usage => Exit::Usage,
            Self::Provider | Self::UnknownModel => Exit::Provider,
            Self::Interrupted => Exit::Interrupted,
            Self::Failed
            | Self::StepLimit
            | Self::TokenLimit
            | Self::CostLimit
            | Self::TimeLimit
            | Self::ContextLimit
            | Self::Stuck
            | Self::ModelRefused
            | Self::ChangesRefused
            | Self::ChangesFailed
            | Self::TestsFailed
            | Self::NoTests
            | Self::Refuted
            | Self::Unproven
            | Self::NoChange
            | Self::TestsBlocked
            | Self::Unverified
            | Self::ServerErrors
            | Self::Declined
            | Self::NeedsApproval
            | Self::HookStopped
            | Self::CommitRefused
            | Self::StepFailed
            | Self::InvalidPlan => Exit::NotDone,
        }
    }

    /// All that an exit code says.
    pub fn of_exit_code(code: u8) -> Self {
        let general = [Self::Done, Self::Usage, Self::Provider, Self::Interrupted];
        general.into_iter().find(|stop| stop.exit() as u8 == code).unwrap_or(Self::Failed)
    }
}
