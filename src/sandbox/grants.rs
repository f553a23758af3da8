//! What the user has allowed one project's commands beyond the default. It is kept outside the
//! project, so that neither a repository nor a command can add to it.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use crate::config::{Home, read_text};
use crate::platform::atomic::write_private;
use crate::platform::problem::Problem;

const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum Grant {
    Network,
    /// A port of the host's loopback, which answers on the sandbox's too.
    Port(u16),
    Read(PathBuf),
    Write(PathBuf),
    Variable(String),
    /// A secret file that commands may read. The model's own tools still may not.
    Secret(PathBuf),
}

impl Grant {
    pub(super) fn port(&self) -> Option<u16> {
        if let Self::Port(port) = self { Some(*port) } else { None }
    }

    /// Whether it names the whole home or temporary folder, which each sandbox has its own of.
    pub fn is_too_broad(&self) -> bool {
        let (Self::Read(path) | Self::Write(path)) = self else { return false };
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        home.is_some_and(|home| home.starts_with(path))
            || Path::new("/tmp").starts_with(path)
            || ["/proc", "/dev", "/sys"].iter().any(|kernel| path.starts_with(kernel))
    }

    /// The words after `sandbox grant` that save it.
    pub fn arguments(&self) -> String {
        let quoted = |path: &Path| {
            let text = path.to_string_lossy();
            shlex::try_quote(&text).map_or_else(|_| text.to_string(), String::from)
        };
        match self {
            Self::Network => "network".into(),
            Self::Port(port) => format!("port {port}"),
            Self::Read(path) => format!("path {}", quoted(path)),
            Self::Write(path) => format!("path --write {}", quoted(path)),
            Self::Variable(name) => format!("variable {name}"),
            Self::Secret(path) => format!("secret {}", quoted(path)),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => f.write_str("use the network"),
            Self::Port(port) => write!(f, "reach port {port} of the host"),
            Self::Read(path) => write!(f, "read {}", path.display()),
            Self::Write(path) => write!(f, "read and write {}", path.display()),
            Self::Variable(name) => write!(f, "see the variable {name}"),
            Self::Secret(path) => write!(f, "read the secret file {}", path.display()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    grants: Vec<Grant>,
}

pub struct Grants {
    file: PathBuf,
}

impl Grants {
    pub fn of(home: &Home, root: &Path) -> Self {
        Self { file: home.project_data(root).join("grants.json") }
    }

    pub fn load(&self) -> Result<Vec<Grant>, Problem> {
        let Some(text) = read_text(&self.file)? else { return Ok(Vec::new()) };
        let file = self.file.display();
        let broken = |error: serde_json::Error| {
            Problem::usage(format!("{file} is damaged: {error}"))
                .hint("delete it, and save the grants again with `snapcontext sandbox grant`")
        };
        let value: serde_json::Value = serde_json::from_str(&text).map_err(broken)?;
        if value["version"].as_u64().is_some_and(|version| version > VERSION) {
            let message = format!("{file} was written by a newer SnapContext");
            return Err(Problem::usage(message).hint("upgrade SnapContext"));
        }
        Ok(Stored::deserialize(value).map_err(broken)?.grants)
    }

    /// Says whether it was new.
    pub fn add(&self, grant: &Grant) -> Result<bool, Problem> {
        self.change(|grants| {
            if !grants.contains(grant) {
                grants.push(grant.clone());
            }
        })
    }

    /// Says whether it was there.
    pub fn remove(&self, grant: &Grant) -> Result<bool, Problem> {
        self.change(|grants| grants.retain(|saved| saved != grant))
    }

    /// For a project that has moved.
    pub fn move_paths(&self, from: &Path, to: &Path) -> Result<(), Problem> {
        if !self.file.exists() {
            return Ok(());
        }
        let moved = self.change(|grants| {
            for grant in grants {
                if let Grant::Read(path) | Grant::Write(path) | Grant::Secret(path) = grant
                    && let Ok(inside) = path.strip_prefix(from)
                {
                    *path = to.components().chain(inside.components()).collect();
                }
            }
        });
        moved.map(drop)
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Grant>)) -> Result<bool, Problem> {
        let unsaved = |error: std::io::Error| {
            Problem::failed(format!("cannot save {}: {error}", self.file.display()))
        };
        fs::create_dir_all(self.file.with_file_name("")).map_err(unsaved)?;
        let lock = fs::File::create(self.file.with_extension("lock")).map_err(unsaved)?;
        lock.lock().map_err(unsaved)?;
        let before = self.load()?;
        let mut stored = Stored { version: VERSION, grants: before.clone() };
        change(&mut stored.grants);
        if stored.grants == before {
            return Ok(false);
        }
        let text = serde_json::to_vec_pretty(&stored).map_err(|error| unsaved(error.into()))?;
        write_private(&self.file, &text).map_err(unsaved)?;
        Ok(true)
    }
}
