//! Settings of undo.

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct UndoSettings {
        Git {
            /// Days that undo steps are kept.
            history_days: u64 = 30;
            /// Room for a project's undo steps.
            history_megabytes: u64 = 1024;
        }
    }
}
