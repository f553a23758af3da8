//! Hooks that are files named `EVENT[__PRIORITY][__LABEL][.EXTENSION]`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Event, Hook, Hooks, Origin, Program};
use crate::platform::problem::Problem;

/// What editors and people leave beside a script.
const SET_ASIDE: [&str; 7] = ["~", ".bak", ".orig", ".old", ".off", ".disabled", ".sample"];

impl Hooks {
    pub(super) fn add_folder(
        &mut self,
        folder: &Path,
        is_the_projects: bool,
    ) -> Result<(), Problem> {
        let mut files: Vec<PathBuf> = match fs::read_dir(folder) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Ok(()),
            Err(error) => {
                return Err(Problem::usage(format!("cannot read {}: {error}", folder.display())));
            }
        };
        files.sort();
        for file in files.into_iter().filter(|file| !file.is_dir()) {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let mut parts = name.split('.').next().unwrap_or_default().split("__");
            let first = parts.next().unwrap_or_default();
            let is_for_windows = name.ends_with(".cmd") || name.ends_with(".bat");
            if SET_ASIDE.iter().any(|end| name.ends_with(end)) || is_for_windows && !cfg!(windows) {
                continue;
            }
            match Event::named(first) {
                Ok(event) => {
                    let priority = parts.find_map(|part| part.parse().ok()).unwrap_or(0);
                    let file = std::path::absolute(&file).unwrap_or(file);
                    let program = Program::Script(file.clone());
                    let origin = Origin { file, plugin: None, is_the_projects };
                    self.all.push(Hook { priority, ..Hook::new(event, program, origin) });
                }
                Err(cause) if Event::nearest(first).is_some() => {
                    self.remarks.push(format!("{} never runs: {cause}", file.display()));
                }
                // Hooks may keep their helpers and data here.
                Err(_) => {}
            }
        }
        Ok(())
    }
}
