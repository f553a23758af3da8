//! Finds hand-written Markdown files, and tells their prose from their code.

use std::path::{Path, PathBuf};

const DEEPEST: usize = 5;
const MOST_ENTRIES: usize = 2_000;

/// The `.md` files in `folder` and below, by name. Links are followed, so the caller must check
/// where each file really is.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(DEEPEST));
    let entries = walk.build().take(MOST_ENTRIES).filter_map(|entry| match entry {
        Ok(entry) => Some(entry.into_path()).filter(|path| path.is_file()),
        // A link to nothing is listed, so that its reader says what is wrong.
        Err(ignore::Error::WithPath { path, .. }) => Some(path).filter(|path| !path.exists()),
        Err(_) => None,
    });
    let mut files: Vec<_> = entries.filter(|it| is_markdown(it)).collect();
    files.sort();
    files
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Prose,
    Fenced,
}

/// Each line with its ending.
pub fn lines(text: &str) -> impl Iterator<Item = (Line, &str)> {
    let mut open: Option<&str> = None;
    text.split_inclusive('\n').map(move |line| {
        let bare = line.trim();
        let rest = bare.trim_start_matches(if bare.starts_with('~') { '~' } else { '`' });
        let fence = &bare[..bare.len() - rest.len()];
        match open {
            Some(opening) if fence.starts_with(opening) && rest.is_empty() => open = None,
            Some(_) => {}
            None if fence.len() >= 3 && !rest.contains('`') => open = Some(fence),
            None => return (Line::Prose, line),
        }
        (Line::Fenced, line)
    })
}
