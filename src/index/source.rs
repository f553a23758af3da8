//! Reads project files for the index, which never follows a link or waits on a pipe.

use std::fs::Metadata;
use std::io::Read;
use std::path::Path;

use super::Skip;
use crate::workspace::notebook::{Notebook, is_notebook};

pub fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Skip> {
    read_with_metadata(path, max_bytes).map(|(bytes, _)| bytes)
}

pub fn read_with_metadata(path: &Path, max_bytes: u64) -> Result<(Vec<u8>, Metadata), Skip> {
    let file = crate::platform::open_plainly(path).map_err(|_| Skip::Unreadable)?;
    let found = file.metadata().map_err(|_| Skip::Unreadable)?;
    if !found.is_file() {
        return Err(Skip::Special);
    }
    if found.len() > max_bytes {
        return Err(Skip::TooLarge);
    }
    let mut bytes = Vec::with_capacity(found.len() as usize + 1);
    file.take(max_bytes).read_to_end(&mut bytes).map_err(|_| Skip::Unreadable)?;
    Ok((bytes, found))
}

/// `None` for binary content. A notebook is the text of its cells.
pub fn decode(path: &str, bytes: &[u8]) -> Option<String> {
    let text = crate::workspace::text::decode(bytes)?.text;
    let notebook = is_notebook(Path::new(path)).then(|| Notebook::parse(&text)).flatten();
    Some(notebook.map(|notebook| notebook.text()).unwrap_or(text))
}
