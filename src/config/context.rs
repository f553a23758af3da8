//! Settings of the code that goes into the first request.

use std::num::{NonZeroU64, NonZeroUsize};

use super::setting::{nonzero, section};

section! {
    #[derive(Debug)]
    pub struct ContextSettings {
        Context {
            /// Choose files only under these folders.
            folders: Vec<String>, harmless(), flag("DIR"), several_at_once(),
                arg(|it| it.help("Choose files only under these folders; put the task first"));
            /// Choose at most this many files.
            max_files: NonZeroUsize = nonzero!(10), flag("N"), harmless();
            /// Send a larger file as excerpts and an outline.
            max_context_tokens: NonZeroU64 = nonzero!(3000), flag("N"), harmless();
            /// Files that the model picks from when the ranking is unsure; 0 never asks.
            candidates: usize = 80, flag("N");
            /// Edit the selection of files by hand.
            expert: bool, switch();
            /// Send code with the task.
            auto_context: bool = true,
                off_switch("Send no code with the task, and leave the model to find it");
        }
    }
}
