//! A plugin that cannot be read. If it may hold a guard, nothing runs until the user decides.

use std::path::{Path, PathBuf};

use super::{HOOK_FILES, RECORD, Record, manifest};
use crate::config::{parse_object, read_text};
use crate::platform::problem::Problem;
use crate::platform::versioned::{read_versioned, write_versioned};

pub struct Broken {
    /// Its folder's, since the manifest cannot say.
    pub name: String,
    pub folder: PathBuf,
    pub(super) fault: Problem,
    record_file: PathBuf,
}

impl Broken {
    /// `records` is given for a project's plugin.
    pub(super) fn new(folder: &Path, records: Option<&Path>, fault: Problem) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let record_file = super::record_file(folder, &name, records);
        Self { name, folder: folder.to_owned(), fault, record_file }
    }

    pub fn set_enabled(&self, enabled: bool) -> Result<(), Problem> {
        let record: Record = read_versioned(&self.record_file)?.unwrap_or_default();
        Ok(write_versioned(&self.record_file, &Record { enabled, ..record })?)
    }

    /// Whether it was written in the user's folder, as far as anything says.
    pub fn is_handmade(&self) -> bool {
        self.record_file.starts_with(&self.folder)
            && self.record().is_none_or(|record| record.source.is_none())
    }

    /// Why nothing may run, if that is so.
    pub fn obstacle(&self) -> Option<Problem> {
        let is_enabled = self.record().is_none_or(|record| record.enabled);
        (is_enabled && self.may_have_hooks()).then(|| {
            let Self { name, fault, .. } = self;
            let message = format!(
                "the plugin `{name}` cannot be read, and its hooks may guard something: {}",
                fault.message
            );
            let way_out = match read_versioned::<Record>(&self.record_file) {
                Ok(_) => format!("correct it, or run `snapcontext plugin disable {name}`"),
                Err(_) => format!("correct it, or move {} away", self.folder.display()),
            };
            Problem::usage(message).hint(way_out)
        })
    }

    fn record(&self) -> Option<Record> {
        read_versioned(&self.record_file).ok().flatten()
    }

    fn may_have_hooks(&self) -> bool {
        let has = |name: &&str| self.folder.join(name).exists();
        let is_without_hooks = |name: &str| {
            let file = self.folder.join(name);
            let object = parse_object(&file, &read_text(&file).ok()??).ok()?;
            Some(!object.is_empty() && !object.contains_key("hooks"))
        };
        HOOK_FILES.iter().any(has)
            || match manifest::FILES.into_iter().find(has) {
                Some(name) => is_without_hooks(name) != Some(true),
                // Without a record either, it is just a folder.
                None => has(&RECORD),
            }
    }
}
