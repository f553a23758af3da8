//! The whole project at once: which file imports which.

use foldhash::HashMap;
use serde::Serialize;

use super::{Graph, MAX_FILES_PER_NAME, source};
use crate::index::{Language, Role};

/// Hand-written source comes first.
const MOST_FILES: usize = 5000;

#[derive(Serialize)]
pub struct Overview {
    pub files: Vec<OverviewFile>,
    /// Positions in `files`, the importer first.
    pub imports: Vec<[usize; 2]>,
    /// Whether a limit left files out.
    pub incomplete: bool,
}

#[derive(Serialize)]
pub struct OverviewFile {
    pub path: String,
    /// As opposed to a test, an example or someone else's code.
    pub is_source: bool,
}

impl Graph<'_> {
    pub fn overview(&self) -> Overview {
        let is_code = |path: &&str| Language::of_path(path.as_ref()).is_some();
        let mut paths: Vec<&str> = self.index.paths().filter(is_code).collect();
        paths.sort_by_cached_key(|path| (source::rank(Role::of(path)), *path));
        let incomplete = paths.len() > MOST_FILES;
        paths.truncate(MOST_FILES);
        let batches = paths.chunks(MAX_FILES_PER_NAME);
        let sources: Vec<_> = batches.flat_map(|it| self.load(it.to_vec(), |_| true)).collect();
        let places: HashMap<&str, usize> =
            sources.iter().enumerate().map(|(place, it)| (it.path.as_str(), place)).collect();
        let mut imports = Vec::new();
        for (from, source) in sources.iter().enumerate() {
            let edges = self.imports(source);
            imports.extend(edges.iter().filter_map(|it| Some([from, *places.get(it.to.path())?])));
        }
        let files = sources
            .iter()
            .map(|it| OverviewFile { path: it.path.clone(), is_source: it.role == Role::Source });
        Overview { files: files.collect(), imports, incomplete }
    }
}
