//! Remembers which projects the user trusts, and with which settings.
//!
//! The record lives outside the project and names the content, so a change asks again.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Home, write_private};

fn record_file(home: &Home, root: &Path) -> PathBuf {
    home.project_data(root).join("trust.json")
}

fn record(settings: Option<&str>) -> Value {
    let digest = Sha256::digest(settings.unwrap_or_default());
    let hash: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    json!({"version": 1, "settings_sha256": hash})
}

pub(super) fn holds(home: &Home, root: &Path, settings: Option<&str>) -> bool {
    let saved = fs::read(record_file(home, root)).unwrap_or_default();
    serde_json::from_slice(&saved).is_ok_and(|saved: Value| saved == record(settings))
}

pub fn grant(home: &Home, root: &Path, settings: Option<&str>) -> io::Result<()> {
    write_private(&record_file(home, root), record(settings).to_string().as_bytes())
}

pub fn revoke(home: &Home, root: &Path) -> io::Result<()> {
    match fs::remove_file(record_file(home, root)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
