//! Settings of the chat.

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChatSettings {
    /// Ring the terminal's bell when a turn ends or a question waits.
    pub bell: bool,
    /// Only ever append plain lines, as a screen reader needs.
    pub plain: bool,
}

impl Section for ChatSettings {
    const VARIABLES: &[(&str, &str)] = &[("SNAPCONTEXT_PLAIN", "plain")];
}
