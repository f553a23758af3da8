//! A path inside the project.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::platform::os_name;

/// Names joined by `/`, as git spells them. Bytes, because a file's name need not be UTF-8.
/// The default is the project's root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Spelling", try_from = "Spelling")]
pub struct RelPath(Vec<u8>);

impl RelPath {
    /// `None` unless the path is relative and never steps up.
    pub fn new(path: &Path) -> Option<Self> {
        path.components().try_fold(Self::default(), |parent, component| match component {
            Component::Normal(name) => Some(parent.join(name.as_encoded_bytes())),
            Component::CurDir => Some(parent),
            _ => None,
        })
    }

    pub fn join(&self, name: &[u8]) -> Self {
        let separator: &[u8] = if self.0.is_empty() || name.is_empty() { b"" } else { b"/" };
        Self([&self.0, separator, name].concat())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|byte| *byte == b'/').filter(|name| !name.is_empty())
    }

    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or_default()
    }

    /// The folders that hold this path, outermost first, without the root.
    pub fn folders(&self) -> impl Iterator<Item = Self> {
        memchr::memchr_iter(b'/', &self.0).map(|end| Self(self.0[..end].to_vec()))
    }

    pub fn to_path(&self) -> PathBuf {
        self.names().map(os_name).collect()
    }

    pub fn is_work_document(&self) -> bool {
        self.names().next() == Some(WORK_FOLDER.as_bytes())
    }
}

pub const WORK_FOLDER: &str = ".work";

/// Control characters are escaped, so that a file's name cannot drive a terminal.
impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.0).chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => write!(f, "{c}"),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<RelPath> for Spelling {
    fn from(path: RelPath) -> Self {
        String::from_utf8(path.0).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl TryFrom<Spelling> for RelPath {
    type Error = &'static str;

    fn try_from(spelling: Spelling) -> Result<Self, Self::Error> {
        let bytes = match spelling {
            Spelling::Text(text) => text.into_bytes(),
            Spelling::Bytes(bytes) => bytes,
        };
        Self::new(Path::new(&os_name(&bytes))).ok_or("a path leaves the project")
    }
}

/// "a, b, c and 4 more"
pub fn name_some<T: fmt::Display>(items: &[T]) -> String {
    const SHOWN: usize = 8;
    let named: Vec<String> = items.iter().take(SHOWN).map(T::to_string).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
