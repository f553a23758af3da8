//! Reads what a question is about: a name, a file, a name in a file, or a position.

use std::path::Path;

use super::modules::join;
use super::{Evidence, Graph, Node};
use crate::config::nearest;
use crate::platform::problem::Problem;

pub(super) struct Target {
    /// Hand-written code first. Empty for a position whose name is defined outside the project.
    pub nodes: Vec<Node>,
    pub evidence: Evidence,
    /// The file, line and byte column, when one was given.
    pub position: Option<(Node, u32, u32)>,
}

impl Graph<'_> {
    pub(super) fn target(&self, written: &str) -> Result<Target, Problem> {
        let plain = |nodes| Ok(Target { nodes, evidence: Evidence::Resolved, position: None });
        let colons = written.match_indices(':').map(|(at, _)| at);
        for at in [written.len()].into_iter().chain(colons) {
            let Some(file) = self.file_named(&written[..at])? else { continue };
            let rest = written[at..].trim_start_matches(':');
            let numbers: Result<Vec<u32>, _> = rest.split(':').map(str::parse).collect();
            return match numbers.as_deref() {
                _ if rest.is_empty() => plain(vec![file]),
                Ok(&[line, ..])
                    if line == 0 || line as usize > file.source.text.lines().count() =>
                {
                    Err(Problem::failed(format!("{} has no line {line}", file.path()))
                        .hint("lines count from 1"))
                }
                Ok(&[line]) => plain(vec![file.source.node_at(line)]),
                Ok(&[line, column]) => Ok(self.at_position(file, line, column)),
                _ => plain(matching(rest, |name| file.source.named(name)).ok_or_else(|| {
                    let known =
                        file.source.facts.definitions.iter().map(|it| it.qualified_name.as_str());
                    let hint = nearest(rest, known).map(|meant| format!("did you mean {meant}?"));
                    Problem::failed(format!("{} does not define {rest}", file.path()))
                        .hint(hint.unwrap_or("`outline` lists what it does".into()))
                })?),
            };
        }
        plain(matching(written, |name| self.named(name).to_vec()).ok_or_else(|| {
            Problem::failed(format!("no definition or indexed file is called {written}"))
                .hint("give Name, Type.method, path, path::Name or path:line:column, or use search")
        })?)
    }

    fn file_named(&self, written: &str) -> Result<Option<Node>, Problem> {
        let relative =
            Path::new(written).strip_prefix(self.index.root()).ok().and_then(Path::to_str);
        let path = join("", &relative.unwrap_or(written).replace('\\', "/"));
        // A bare word is a name before it is a script without an extension.
        if !written.contains(['.', '/']) && !self.named(written).is_empty() {
            return Ok(None);
        }
        let mut found: Vec<_> = self.layout().ending_in(&path).collect();
        if found.contains(&path.as_str()) {
            found = vec![&path];
        }
        match found[..] {
            [] => Ok(None),
            [path] => self.source(path).map(|source| Some(source.node(None))).ok_or_else(|| {
                Problem::failed(format!("{path} is not in a language that the graph reads"))
                    .hint("use search")
            }),
            _ => {
                found.truncate(10);
                Err(Problem::failed(format!("several files are called {path}"))
                    .hint(format!("name one, such as {}", found.join(", "))))
            }
        }
    }

    /// `column` counts characters from 1.
    pub(super) fn at_position(&self, file: Node, line: u32, column: u32) -> Target {
        let source = &file.source;
        let before = source.line(line).chars().take(column.saturating_sub(1) as usize);
        let byte = before.map(char::len_utf8).sum::<usize>() as u32;
        let covers = |start: u32, name: &str| (start..=start + name.len() as u32).contains(&byte);
        let defined = source.nodes().find(|node| {
            node.definition()
                .is_some_and(|it| it.name_line == line && covers(it.name_column, &it.name))
        });
        let used = source
            .facts
            .references
            .iter()
            .rfind(|it| it.line == line && covers(it.column, &it.name));
        let (nodes, evidence) = match (defined, used) {
            (Some(node), _) => (vec![node], Evidence::Resolved),
            (None, Some(reference)) => self.targets(source, reference),
            (None, None) => {
                // Names inside an import are not references.
                let (start, rest) = source.line(line).split_at(byte as usize);
                let is_word = |c: char| c.is_alphanumeric() || c == '_';
                let word =
                    [start.rsplit(|c| !is_word(c)).next(), rest.split(|c| !is_word(c)).next()];
                let word: String = word.into_iter().flatten().collect();
                let mut imports = source.facts.imports.iter();
                let import =
                    imports.clone().find(|it| [&it.name, &it.alias].contains(&&Some(word.clone())));
                let import = import.or_else(|| imports.find(|it| it.line == line));
                (
                    import
                        .map(|it| self.import_target(source, it).into_nodes())
                        .unwrap_or_default(),
                    Evidence::Resolved,
                )
            }
        };
        Target { nodes, evidence, position: Some((file.clone(), line, byte)) }
    }
}

/// The definitions that `written` fits, with any leading part of it taken for a module.
fn matching(written: &str, named: impl Fn(&str) -> Vec<Node>) -> Option<Vec<Node>> {
    let numbered =
        written.rsplit_once('@').and_then(|(name, line)| Some((name, line.parse::<u32>().ok()?)));
    let (written, line) = numbered.map_or((written, None), |(name, line)| (name, Some(line)));
    let dotted = written.trim_end_matches("()").replace("::", ".").replace(['#', '\\'], ".");
    let mut nodes = named(dotted.rsplit('.').next()?);
    nodes.retain(|node| {
        let module =
            node.path().rsplit_once('.').map_or(node.path(), |(stem, _)| stem).replace('/', ".");
        let module = module.trim_end_matches(".__init__").trim_end_matches(".mod");
        let folder = node.source.folder().replace('/', ".");
        let fits =
            |prefix: &str| format!(".{prefix}.{}", node.name()).ends_with(&format!(".{dotted}"));
        [module, &folder, &node.source.namespace].into_iter().any(fits)
            && line.is_none_or(|line| line == node.line())
    });
    // `Parser` means the type, although its constructors have that name too.
    if nodes.iter().any(Node::is_type) {
        nodes.retain(|node| !node.is_constructor());
    }
    (!nodes.is_empty()).then_some(nodes)
}
