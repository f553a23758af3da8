//! A sandbox hides a secret file, but not the copy that git keeps of it. What a git command
//! prints is therefore cleared of that copy's lines.

use std::collections::BTreeSet;

use crate::git;
use crate::git::objects::Objects;
use crate::platform::{metadata, os_name};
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
    let objects = git::open_repository(top).map(Objects::Library).or_else(|_| Objects::open(top));
    let objects = objects.ok()?;
    let versions = [objects.staged(), objects.head().and_then(|head| objects.files_of(head))];
    let is_secret = |path: &[u8]| session.secrets.is_secret(&top.join(os_name(path)));
    let files = versions.into_iter().flatten().flatten();
    let blobs: BTreeSet<_> = files.filter(|(path, _)| is_secret(path)).map(|it| it.1.id).collect();
    let mut lines = Vec::new();
    for bytes in blobs.into_iter().filter_map(|id| objects.read(id).ok()) {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LARGEST_SECRET)]);
        lines.extend(text.lines().map(String::from));
    }
    Some(lines)
}
