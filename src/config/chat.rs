//! Settings of the chat.

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct ChatSettings {
        Display {
            /// Only append plain lines, as a screen reader needs.
            plain: bool, switch(), variable("SNAPCONTEXT_PLAIN");
            /// Ring when a turn ends or a question waits.
            bell: bool, switch();
        }
    }
}
