//! A sandbox hides a secret file, but not the copy that git keeps of it. What a git command
//! prints is therefore cleared of that copy's lines.

use std::path::Path;

use crate::git;
use crate::platform::log::LogError;
use crate::platform::metadata;
use crate::policy::{Effect, Reach, Redactor};
use crate::session::Session;

const LARGEST_SECRET: usize = 64 * 1024;

/// `None` when the call cannot print a committed secret.
pub(super) fn redactor(session: &Session, effect: &Effect) -> Option<Redactor> {
    let Effect::Command { line, reach, .. } = effect else { return None };
    let words = || line.split(|letter: char| !letter.is_ascii_alphanumeric());
    // A direct command leaves secrets out by path, which says nothing of a file named by its hash.
    let is_hash = |word: &str| word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let may_print = *reach != Reach::Direct || words().any(is_hash);
    (may_print && words().any(|word| word == "git")).then(|| lines(session))?.map(Redactor::new)
}

/// Tests may read the fixtures that git tracks. What a command of the model's prints of them is
/// cleared like a committed secret.
pub(super) fn fixture_redactor(session: &Session) -> Option<Redactor> {
    let fixtures = session.conversation.sandbox.open_fixtures();
    let texts = fixtures.iter().map(|file| metadata::read_small(file));
    let texts: Vec<String> = texts.map(|bytes| String::from_utf8_lossy(&bytes).into()).collect();
    let lines: Vec<String> = texts.iter().flat_map(|it| it.lines()).map(String::from).collect();
    (!lines.is_empty()).then(|| Redactor::new(lines))
}

/// The lines of secret files, as staged and as last committed.
fn lines(session: &Session) -> Option<Vec<String>> {
    let top = git::find_top(&session.project.root)?;
    let repository = git::open_repository(top).ok()?;
    let mut blobs = Vec::new();
    let mut consider = |path: &[u8], id| {
        if session.secrets.is_secret(&top.join(Path::new(&*String::from_utf8_lossy(path)))) {
            blobs.push(id);
        }
    };
    for entry in git::index::read(&repository).iter().flat_map(git2::Index::iter) {
        consider(&entry.path, entry.id);
    }
    if let Ok(tree) = repository.head().and_then(|head| head.peel_to_tree()) {
        tree.walk(git2::TreeWalkMode::PreOrder, |folder, entry| {
            consider(&[folder.as_bytes(), entry.name_bytes()].concat(), entry.id());
            git2::TreeWalkResult::Ok
        })
        .log_error();
    }
    blobs.sort();
    blobs.dedup();
    let mut lines = Vec::new();
    for blob in blobs.into_iter().filter_map(|id| repository.find_blob(id).ok()) {
        let text = String::from_utf8_lossy(&blob.content()[..blob.size().min(LARGEST_SECRET)]);
        lines.extend(text.lines().map(String::from));
    }
    Some(lines)
}
