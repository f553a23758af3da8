//! Keeps a result that is too long to send, so that `read_file` can show the rest.

use std::fs;
use std::path::PathBuf;

use crate::platform::atomic::write_private;
use crate::platform::log::LogError;
use crate::platform::text::{head_and_tail, split_for_cut};
use crate::session::Session;

const PREFIX: &str = "output:";
const KEPT: usize = 30;

fn folder(session: &Session) -> PathBuf {
    let project = &session.original.as_deref().unwrap_or(session).project;
    project.home.project_cache(&project.root).join("output")
}

/// `text` is redacted already.
pub(super) fn cut(session: &Session, text: &str) -> String {
    let limit = session.turn.output_limit();
    let Some((head, tail)) = split_for_cut(text, limit) else { return text.to_owned() };
    let Ok(id) = save(session, text) else { return head_and_tail(text, limit) };
    let line_at =
        |offset: usize| text.as_bytes()[..offset].iter().filter(|it| **it == b'\n').count() + 1;
    let first = line_at(head.len() + 1);
    let last = line_at(text.len() - tail.len() - 1);
    format!(
        "{head}\n[lines {first}-{last} omitted; read_file shows them with path \"{PREFIX}{id}\" \
         and offset {first}]\n{tail}"
    )
}

fn save(session: &Session, text: &str) -> std::io::Result<String> {
    let folder = folder(session);
    let id = format!("{:08x}", fastrand::u32(..));
    write_private(&folder.join(&id), text.as_bytes())?;
    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut saved: Vec<_> = fs::read_dir(&folder)?.flatten().filter_map(dated).collect();
    saved.sort_unstable();
    for (_, path) in saved.iter().rev().skip(KEPT) {
        fs::remove_file(path).log_error();
    }
    Ok(id)
}

/// Where the output that `path` names is kept. `None` for any other path.
pub(super) fn place_of(session: &Session, path: &str) -> Option<PathBuf> {
    let id = path.strip_prefix(PREFIX)?;
    (id.len() == 8 && id.bytes().all(|it| it.is_ascii_hexdigit())).then(|| folder(session).join(id))
}
