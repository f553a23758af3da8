//! Tells the changes that can alter what the tests check.

use std::path::Path;

use crate::session::Session;
use crate::undo::{Change, ChangeKind};
use crate::workspace::test_files::{is_test_configuration, is_test_file};

pub fn touches_tests(session: &Session, change: &Change) -> bool {
    let path = Path::new(&change.path);
    is_test_file(path) || is_test_configuration(path) || alters_inline_tests(session, change)
}

/// Rust keeps unit tests at the end of the file that they test.
fn alters_inline_tests(session: &Session, change: &Change) -> bool {
    if change.kind == ChangeKind::Added || !change.path.ends_with(".rs") {
        return false;
    }
    let tests_in = |bytes: Option<Vec<u8>>| {
        let text = String::from_utf8_lossy(&bytes?).into_owned();
        let start = ["#[cfg(test)]", "#[test]"].iter().filter_map(|mark| text.find(mark)).min()?;
        Some(text[start..].to_owned())
    };
    let now = session.workspace.locate(&change.path).and_then(|file| file.read()).ok();
    tests_in(session.turn.recorder.original(&change.path)) != tests_in(now)
}
