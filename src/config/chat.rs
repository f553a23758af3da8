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
            /// Notify the desktop when a turn ends or a question waits, if no key was pressed for
            /// this long; 0 never does.
            notify_seconds: u64 = 30, flag("SECONDS");
            /// Edit the message with vi's keys.
            vim: bool, switch();
        }
    }
}
