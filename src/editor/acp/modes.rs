//! What the editor's mode picker offers.

use agent_client_protocol::v1::schema::{SessionMode, SessionModeState};

use crate::policy::Mode;

pub(super) struct Way {
    pub id: &'static str,
    name: &'static str,
    description: &'static str,
    /// `None` for what the settings say.
    pub permissions: Option<Mode>,
    /// The chat command that every message is given to.
    pub command: &'static str,
}

static WAYS: [Way; 6] = [
    Way {
        id: "ask",
        name: "Ask",
        description: "Each edit needs your approval",
        permissions: Some(Mode::ConfirmEdits),
        command: "",
    },
    Way {
        id: "edits",
        name: "Accept edits",
        description: "Edits go ahead unasked",
        permissions: Some(Mode::AcceptEdits),
        command: "",
    },
    Way {
        id: "planning",
        name: "Plan together",
        description: "Nothing changes until you approve a plan",
        permissions: Some(Mode::Plan),
        command: "",
    },
    Way {
        id: "read-only",
        name: "Read-only",
        description: "Nothing can be changed",
        permissions: Some(Mode::ReadOnly),
        command: "",
    },
    Way {
        id: "test-loop",
        name: "Test loop",
        description: "Work until the tests pass",
        permissions: None,
        command: "/fix ",
    },
    Way {
        id: "plan",
        name: "Plan",
        description: "Plan the work in checked steps, then run them",
        permissions: None,
        command: "/plan ",
    },
];

impl Way {
    pub fn named(id: &str) -> Option<&'static Self> {
        WAYS.iter().find(|way| way.id == id)
    }

    pub fn of(mode: Mode) -> &'static Self {
        WAYS.iter().find(|way| way.permissions == Some(mode)).unwrap_or(&WAYS[0])
    }

    pub fn ids() -> String {
        WAYS.each_ref().map(|way| way.id).join(", ")
    }

    pub fn among_all(&self) -> SessionModeState {
        let describe = |way: &Self| SessionMode::new(way.id, way.name).description(way.description);
        SessionModeState::new(self.id, WAYS.iter().map(describe).collect())
    }
}
