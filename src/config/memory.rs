//! Settings of memory and skills.

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct MemorySettings {
        Memory {
            /// Record runs, and propose memories and skills.
            learning: bool = true, off_switch("Record nothing in memory, and propose nothing");
            /// Room for memories in the first request.
            memory_tokens: u64 = 600,
                off_switch("Put no memories in the prompt"), named("no-memory"), gives(0);
            /// Offer the model skills.
            skills: bool = true, harmless(),
                off_switch("Offer the model no skills"), named("no-dynamic-skills"),
                opposite("dynamic-skills");
        }
    }
}
