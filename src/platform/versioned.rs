//! JSON files that say which version of their format they hold, so that a newer one is refused.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::atomic::write_private;
use super::problem::Problem;

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    value: &'a T,
}

pub fn to_versioned(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned { version: VERSION, value })?)
}

pub fn write_versioned(path: &Path, value: &impl Serialize) -> Result<()> {
    write_private(path, &to_versioned(value)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// `None` when there is no such file.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    check_version(path, &bytes)?;
    serde_json::from_slice(&bytes).map(Some).map_err(|error| {
        let message = format!("{} is damaged: {error}", path.display());
        Problem::failed(message).hint("delete that file to go on without it").into()
    })
}

/// Call before replacing a file unread.
pub fn refuse_newer(path: &Path) -> Result<()> {
    check_version(path, &fs::read(path).unwrap_or_default())
}

fn check_version(path: &Path, bytes: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    if serde_json::from_slice(bytes).is_ok_and(|header: Header| header.version > VERSION) {
        let message = format!("{} was written by a newer snapcontext", path.display());
        bail!(Problem::failed(message).hint("upgrade snapcontext"));
    }
    Ok(())
}
