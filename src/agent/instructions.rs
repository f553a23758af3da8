//! The project's own instructions for agents.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::tools::Session;
use crate::workspace::project::INSTRUCTION_FILES;
use crate::workspace::text;

const LARGEST: usize = 32_000;

#[derive(Default)]
pub struct Instructions {
    pub paths: Vec<String>,
    pub text: String,
}

impl Instructions {
    /// Those of the root, then those of every folder above `files`. Equal texts load once.
    pub fn load<'a>(session: &Session, files: impl Iterator<Item = &'a str>) -> Self {
        let above = files.flat_map(|file| Path::new(file).ancestors().skip(1).map(Path::to_owned));
        let folders: BTreeSet<PathBuf> = above.chain([PathBuf::new()]).collect();
        let mut loaded = Self::default();
        let mut texts = BTreeSet::new();
        for path in
            folders.iter().flat_map(|folder| INSTRUCTION_FILES.iter().map(|name| folder.join(name)))
        {
            let Some(text) = read(session, &path).filter(|text| texts.insert(text.clone())) else {
                continue;
            };
            let name = path.to_string_lossy().replace('\\', "/");
            if text.len() > LARGEST {
                (session.notice)(format!(
                    "{name} is long: only its first {LARGEST} bytes are used"
                ));
            }
            let text = &text[..text.floor_char_boundary(LARGEST)];
            loaded.text += &format!("The project's instructions, from {name}:\n\n{text}\n\n");
            loaded.paths.push(name);
        }
        loaded
    }
}

/// By the same rules as any read, since the file may be a link to a secret.
fn read(session: &Session, path: &Path) -> Option<String> {
    session.project.root.join(path).symlink_metadata().ok()?;
    let file = session.workspace.locate_writable(path).ok()?;
    if session.secrets.is_secret(file.path()) {
        return None;
    }
    let text = text::decode(&file.read().ok()?)?.text;
    Some(session.redactor.redact(text.trim()).into_owned()).filter(|text| !text.is_empty())
}
