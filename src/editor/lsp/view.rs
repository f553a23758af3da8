//! A project as the editor sees it: URIs, UTF-16 columns, and text that is not saved yet.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tower_lsp::lsp_types as lsp;

use crate::config::Project;
use crate::index::graph::{Graph, Node, Place};
use crate::index::{Index, Kind, Options};
use crate::lsp::Units;
use crate::platform::problem::Problem;
use crate::policy::Secrets;

const MOST_SYMBOLS: usize = 200;
/// A name with more meanings than this is a guess, and only the likeliest are followed.
const MOST_MEANINGS: usize = 5;
/// The index leaves out larger files too.
const LARGEST_BUFFER: usize = 4 << 20;

/// A folder that the editor has open.
pub(super) struct Folder {
    /// As the editor spells it, which may be through a symlink.
    pub given: PathBuf,
    real: PathBuf,
    pub project: Project,
    secrets: Secrets,
}

pub(super) struct View<'a> {
    pub folder: &'a Folder,
    pub graph: Graph<'a>,
}

/// The file itself need not exist yet.
pub(super) fn real_path(uri: &lsp::Url) -> Option<PathBuf> {
    let path = Some(uri).filter(|uri| uri.scheme() == "file")?.to_file_path().ok()?;
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder)
}

impl Folder {
    pub fn new(project: Project, given: PathBuf) -> Result<Self, Problem> {
        let real = given.canonicalize().unwrap_or_else(|_| given.clone());
        Ok(Self { secrets: Secrets::of(&project)?, project, given, real })
    }

    /// `None` for a file outside the project, or a secret one.
    pub fn name_of(&self, real: &Path) -> Option<String> {
        let inside = real.strip_prefix(&self.project.root).ok()?;
        let name = inside.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
        (!self.secrets.is_secret(real)).then_some(name)
    }

    pub fn view<T>(
        &self,
        buffers: &HashMap<PathBuf, Arc<str>>,
        question: impl FnOnce(&View) -> T,
    ) -> Result<T, Problem> {
        let Project { root, home, .. } = &self.project;
        let index =
            Index::open(root, &home.project_cache(root), &self.secrets, Options::default())?;
        let graph = Graph::new(&index);
        for (path, text) in buffers.iter().filter(|(_, text)| text.len() <= LARGEST_BUFFER) {
            let is_unsaved = |name: &String| index.text(name).as_deref() != Some(&**text);
            if let Some(name) = self.name_of(path).filter(is_unsaved) {
                graph.assume(&name, text.to_string());
            }
        }
        Ok(question(&View { folder: self, graph }))
    }
}

impl View<'_> {
    pub fn meant_at(&self, path: &str, at: lsp::Position) -> Vec<Node> {
        let column = |line: &str| Units::Utf16.to_bytes(line, at.character as usize);
        self.graph.meant_at(path, at.line.saturating_add(1), &column)
    }

    pub fn location(&self, place: &Place) -> Option<lsp::Location> {
        let Folder { given, real, project, .. } = self.folder;
        let path = project.root.join(&place.path);
        let spelt = path.strip_prefix(real).map_or_else(|_| path.clone(), |rest| given.join(rest));
        let at = |byte| {
            lsp::Position::new(place.line - 1, Units::Utf16.count(&place.line_text, byte) as u32)
        };
        let range = lsp::Range::new(at(place.bytes.start), at(place.bytes.end));
        Some(lsp::Location::new(lsp::Url::from_file_path(spelt).ok()?, range))
    }

    pub fn references(&self, meant: &[Node], context: lsp::ReferenceContext) -> Vec<lsp::Location> {
        let (mut locations, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for node in meant.iter().take(MOST_MEANINGS) {
            let own = context.include_declaration.then(|| node.place());
            for place in own.into_iter().chain(self.graph.places_of_uses(node)) {
                if seen.insert((place.path.clone(), place.line, place.bytes.start)) {
                    locations.extend(self.location(&place));
                }
            }
        }
        locations
    }

    pub fn symbols(&self, query: &str) -> Vec<lsp::SymbolInformation> {
        let describe = |node: &Node| {
            let definition = node.definition()?;
            let container = definition.qualified_name.rsplit_once('.').map(|it| it.0.to_owned());
            #[expect(deprecated, reason = "the field cannot be left out")]
            let symbol = lsp::SymbolInformation {
                // Editors filter the list again, by this name.
                name: if query.contains('.') { node.name() } else { &definition.name }.to_owned(),
                kind: kind_of(definition.kind),
                tags: None,
                deprecated: None,
                location: self.location(&node.place())?,
                container_name: container,
            };
            Some(symbol)
        };
        self.graph.symbols_like(query.trim(), MOST_SYMBOLS).iter().filter_map(describe).collect()
    }
}

fn kind_of(kind: Kind) -> lsp::SymbolKind {
    match kind {
        Kind::Function | Kind::Macro => lsp::SymbolKind::FUNCTION,
        Kind::Method => lsp::SymbolKind::METHOD,
        Kind::Class | Kind::Extension | Kind::TypeAlias => lsp::SymbolKind::CLASS,
        Kind::Interface => lsp::SymbolKind::INTERFACE,
        Kind::Module => lsp::SymbolKind::MODULE,
        Kind::Variable => lsp::SymbolKind::VARIABLE,
    }
}
