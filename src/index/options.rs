//! What a caller may ask of an index, and what it hears back while it waits.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::HeadStart;
use crate::config::Project;
use crate::platform::problem::Problem;

#[derive(Clone, Default)]
pub struct Options {
    /// Rank and pack only files under these folders, given relative to the root. Empty for all.
    pub folders: Vec<String>,
    /// The most tokens of one file that a pack holds.
    pub file_tokens: Option<u64>,
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub head_start: HeadStart,
}

impl Options {
    pub fn of(project: &Project) -> Result<Self, Problem> {
        let settings = &project.settings.context;
        let folders = settings.folders.iter().map(|folder| relative_folder(&project.root, folder));
        Ok(Self {
            folders: folders.collect::<Result<_, _>>()?,
            file_tokens: Some(settings.max_context_tokens.get()),
            ..Self::default()
        })
    }

    pub(super) fn covers(&self, path: &str) -> bool {
        self.folders.is_empty() || self.folders.iter().any(|it| Path::new(path).starts_with(it))
    }
}

fn relative_folder(root: &Path, folder: &str) -> Result<String, Problem> {
    let found = root
        .join(crate::platform::expand_home(folder))
        .canonicalize()
        .ok()
        .filter(|found| found.is_dir());
    let inside = found.and_then(|found| Some(found.strip_prefix(root).ok()?.to_str()?.to_owned()));
    inside.ok_or_else(|| {
        Problem::usage(format!("\"{folder}\" is not a folder of the project"))
            .hint(format!("give --folders paths that start from {}", root.display()))
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Another process is updating the index.
    Waiting,
    /// Counts of new and changed files.
    Reading { done: usize, total: usize },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => f.write_str("waiting for an update of the index that is under way"),
            Self::Reading { done, total } => write!(f, "indexing: {done} of {total} files"),
        }
    }
}
