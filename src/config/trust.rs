//! Remembers which projects the user trusts, and with which settings and extensions.
//!
//! The record lives outside the project and names the content, so a change asks again.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Home, read_text};
use crate::platform::atomic::write_private;
use crate::platform::digest;

const VERSION: u32 = 1;

/// The files and folders by which a project asks for programs to be run.
const EXTENSIONS: [&str; 6] = [
    ".mcp.json",
    ".snapcontext/hooks",
    ".snapcontext/hooks.json",
    ".snapcontext/mcp_servers.json",
    ".snapcontext/mcp_tools.json",
    ".snapcontext/plugins",
];

const SCRIPTS: &str = "sh bash zsh py js mjs cjs ts rb pl php ps1 cmd bat";

/// Every start hashes them before anything is trusted, so a repository must not make that long.
const MOST_FILES: usize = 2_000;
const MOST_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    version: u32,
    settings_sha256: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extensions_sha256: Option<String>,
}

fn record_file(home: &Home, root: &Path) -> PathBuf {
    home.project_data(root).join("trust.json")
}

/// The record, if it is for these settings.
pub(super) fn saved(home: &Home, root: &Path, settings: Option<&str>) -> Option<Record> {
    let record: Record = serde_json::from_slice(&fs::read(record_file(home, root)).ok()?).ok()?;
    let settings = digest::sha256(settings.unwrap_or_default());
    (record.version == VERSION && record.settings_sha256 == settings).then_some(record)
}

/// Those of the project's hook, plugin and MCP files that exist, from its root.
pub fn extensions(root: &Path) -> Vec<&'static str> {
    EXTENSIONS.into_iter().filter(|name| root.join(name).exists()).collect()
}

pub(super) fn extensions_digest(root: &Path) -> io::Result<String> {
    let too_much = || {
        let megabytes = MOST_BYTES >> 20;
        io::Error::other(format!("its hooks and plugins pass {MOST_FILES} files or {megabytes} MB"))
    };
    let (mut hasher, mut files, mut room) = (Sha256::new(), 0, MOST_BYTES);
    let mut waiting: Vec<PathBuf> = extensions(root).iter().map(PathBuf::from).collect();
    let declarations = waiting.iter().filter_map(|name| read_text(&root.join(name)).ok()?);
    let scripts: Vec<_> = declarations.flat_map(|text| scripts_named(root, &text)).collect();
    waiting.extend(scripts);
    while let Some(name) = waiting.pop() {
        let path = root.join(&name);
        files += 1;
        if path.is_dir() {
            let entries = fs::read_dir(&path)?.take(MOST_FILES).map(|it| Ok(it?.file_name()));
            let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
            entries.sort();
            waiting.extend(entries.iter().map(|entry| name.join(entry)));
        } else if path.is_file() {
            let mut bytes = Vec::new();
            fs::File::open(&path)?.take(room + 1).read_to_end(&mut bytes)?;
            room = room.checked_sub(bytes.len() as u64).ok_or_else(too_much)?;
            hasher.update(Sha256::digest(name.as_os_str().as_encoded_bytes()));
            hasher.update(Sha256::digest(bytes));
        }
        if files + waiting.len() > MOST_FILES {
            return Err(too_much());
        }
    }
    Ok(digest::hex(&hasher.finalize()))
}

/// The project's scripts that a declaration names. They run on the host, and a step can edit them.
fn scripts_named(root: &Path, declaration: &str) -> Vec<PathBuf> {
    let is_script = |path: &Path| {
        let is_typed = |kind| SCRIPTS.split(' ').any(|script| kind == script);
        root.join(path).is_file() && path.extension().is_none_or(is_typed)
    };
    let words = declaration.split(|c: char| c.is_whitespace() || "\"'\\;&|=,}()".contains(c));
    let from_root = |word: &str| match Path::new(word).strip_prefix(root) {
        Ok(inside) => inside.to_owned(),
        // As in `$CLAUDE_PROJECT_DIR/x.sh`.
        Err(_) if word.starts_with(['$', '/']) => word.split('/').skip(1).collect(),
        Err(_) => word.into(),
    };
    words.take(MOST_FILES * 10).map(from_root).filter(|path| is_script(path)).collect()
}

pub fn grant(home: &Home, root: &Path, settings: Option<&str>) -> io::Result<()> {
    let has_extensions = !extensions(root).is_empty();
    let record = Record {
        version: VERSION,
        settings_sha256: digest::sha256(settings.unwrap_or_default()),
        extensions_sha256: has_extensions.then(|| extensions_digest(root)).transpose()?,
    };
    write_private(&record_file(home, root), &serde_json::to_vec(&record)?)
}

/// Gives a copy of the project the same record, which holds there only for the same content.
pub fn carry(home: &Home, from: &Path, to: &Path) -> io::Result<()> {
    match fs::read(record_file(home, from)) {
        Ok(record) => write_private(&record_file(home, to), &record),
        Err(_) => revoke(home, to),
    }
}

pub fn revoke(home: &Home, root: &Path) -> io::Result<()> {
    match fs::remove_file(record_file(home, root)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
