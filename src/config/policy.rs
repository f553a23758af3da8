//! Settings of the classifier and of the list of secret files.

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct PolicySettings {
        Access {
            /// More secret files; the lists of all layers add up.
            secret_files: Vec<String>, harmless();
            /// Files that the model may see although they look secret.
            readable_files: Vec<String>;
            /// Replaces the list of programs that run outside the sandbox.
            sandbox_allowlist: Vec<String>;
        }
    }
}
