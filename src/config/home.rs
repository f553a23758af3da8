//! The state folder. Settings sit at its top, the user's data under `data/`, and what can be
//! rebuilt under `cache/`, so that deleting the cache never loses anything.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::{Map, Value};

use super::{parse_object, read_text, save_json};
use crate::platform::problem::Problem;
use crate::platform::{can_write, create_private_folder, digest, own_temporary_folder};

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// `$SNAPCONTEXT_HOME`, else `~/.snapcontext`.
    pub fn locate() -> Result<Self, Problem> {
        let named = env::var_os("SNAPCONTEXT_HOME").filter(|folder| !folder.is_empty());
        named
            .map(crate::platform::expand_home)
            .or_else(|| Some(env::home_dir()?.join(".snapcontext")))
            .and_then(|folder| std::path::absolute(folder).ok())
            .map(Self)
            .ok_or_else(|| {
                Problem::usage("there is no home folder to keep settings in")
                    .hint("set SNAPCONTEXT_HOME to a folder")
            })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.join("config.json")
    }

    /// Changes config.json under a lock, so that two writers lose nothing. An error saves nothing.
    pub fn update_config(
        &self,
        change: impl FnOnce(&mut Map<String, Value>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let path = self.config_file();
        let unwritable = |error: io::Error| {
            Problem::usage(format!("cannot write {}: {error}", path.display()))
                .hint("set SNAPCONTEXT_HOME to a writable folder, or keep the key in its variable")
        };
        let lock = fs::File::create(self.writable().join("config.lock")).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;
        let mut stored = parse_object(&path, &read_text(&path)?.unwrap_or_default())?;
        change(&mut stored)?;
        save_json(&path, &Value::Object(stored)).map_err(unwritable)
    }

    pub fn server_key_file(&self) -> PathBuf {
        self.writable().join("server.key")
    }

    /// Where a project's disposable state goes. The folder may not exist yet.
    pub fn project_cache(&self, root: &Path) -> PathBuf {
        self.writable().join("cache").join(project_key(root))
    }

    /// Where a project's snapshots, verdicts and conversations go. The folder may not exist yet.
    pub fn project_data(&self, root: &Path) -> PathBuf {
        self.writable().join("data").join(project_key(root))
    }

    pub fn stand_in_warning(&self) -> Option<String> {
        let used = self.writable();
        (used != self.0).then(|| {
            format!(
                "{} is not writable, so undo, memory and conversations go to {}, which may not \
                 last; set SNAPCONTEXT_HOME to a folder that does",
                self.0.display(),
                used.display()
            )
        })
    }

    /// The state folder, or a private stand-in when the home is read-only, as in many containers.
    pub fn writable(&self) -> PathBuf {
        if create_private_folder(&self.0).is_ok() && can_write(&self.0) {
            return self.0.clone();
        }
        own_temporary_folder("snapcontext-state").unwrap_or_else(|| self.0.clone())
    }
}

/// The folder's name for people, and a hash of its path to tell namesakes apart.
fn project_key(root: &Path) -> String {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    format!("{name}-{}", digest::short(root.as_os_str().as_encoded_bytes()))
}
