//! Settings of step commits and work items.

use clap::builder::{NonEmptyStringValueParser, TypedValueParser};
use serde_json::Value;

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct GitSettings {
        Git {
            /// Commit each step's changes; plans do unless it is false.
            git_commit: bool, switch(), opposite("no-git-commit");
            /// The message of those commits; the flag implies `--git-commit`.
            commit_message: Option<String>, flag("TEXT"), implies("git_commit", true),
                arg(|it| it.value_parser(NonEmptyStringValueParser::new().map(Value::String)));
            /// Switch to this branch first, making it if need be.
            branch: Option<String>, flag("NAME");
            /// Read this work item, and record the verdict in it.
            work: Option<String>, flag("ID"), variable("SNAPCONTEXT_WORK");
        }
    }
}
