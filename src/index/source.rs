//! Reads project files for the index, which never follows a link or waits on a pipe.

use std::io::Read;
use std::path::Path;

use super::Skip;

pub fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Skip> {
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
    Ok(bytes)
}

/// `None` for binary content.
pub fn decode(bytes: &[u8]) -> Option<String> {
    crate::workspace::text::decode(bytes).map(|decoded| decoded.text)
}
