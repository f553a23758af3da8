//! Settings of hooks and plugins.

use std::path::PathBuf;

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct PluginSettings {
        Access {
            /// Run hooks.
            run_hooks: bool = true,
                off_switch("Run no hooks"), named("no-hooks"), opposite("hooks");
            /// Replaces `hooks/` in the state folder.
            hooks_dir: Option<PathBuf>, variable("SNAPCONTEXT_HOOKS_DIR");
            /// The address or file of a list of plugins.
            marketplace_index: Option<String>, variable("SNAPCONTEXT_MARKETPLACE_INDEX");
        }
    }
}
