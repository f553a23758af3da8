//! Lets a language server correct what the graph found. When it has no answer, the graph's stands.

use std::path::PathBuf;

use super::edges::{kind_of, tidy};
use super::target::Target;
use super::{Answer, Edge, EdgeKind, Evidence, Graph, Node, Operation};
use crate::lsp::{Location, Servers};

/// The files opened before references are asked for, since some servers know only open files.
const MAX_OPENED: usize = 20;

impl Graph<'_> {
    pub(super) fn sharpen_target(
        &self,
        servers: &Servers,
        target: &mut Target,
        answer: &mut Answer,
    ) {
        if answer.operation == Operation::Card {
            let given = target
                .position
                .as_ref()
                .map(|(file, line, column)| self.location(file, *line, *column));
            let named = given.or_else(|| self.name_location(target.nodes.first()?));
            answer.documentation = named.and_then(|at| servers.hover(&at));
        }
        let Some((file, line, column)) = &target.position else { return };
        let found = servers.definition(&self.location(file, *line, *column)).unwrap_or_default();
        let (mut nodes, mut external) = (Vec::new(), Vec::new());
        for location in &found {
            let around = self.node_at(location);
            let on_line =
                around.iter().flat_map(Node::outwards).find(|it| it.line() == location.line);
            // A parameter shares a line with its function, but is not that function.
            let is_it =
                |node: &Node| node.definition().is_none_or(|it| it.name_column == location.column);
            match on_line.filter(is_it) {
                Some(node) => nodes.push(node),
                None => {
                    let path =
                        location.path.strip_prefix(self.index.root()).unwrap_or(&location.path);
                    external.push(format!("{}:{}", path.display(), location.line));
                }
            }
        }
        // A server may stop at a prototype where the graph knows the body.
        let graph_knows_more =
            nodes.is_empty() && target.evidence == Evidence::Resolved && !target.nodes.is_empty();
        if !found.is_empty() && !graph_knows_more {
            (target.nodes, target.evidence) = (nodes, Evidence::LanguageServer);
            answer.external.extend(external);
        }
    }

    pub(super) fn sharpen_references(&self, servers: &Servers, answer: &mut Answer) {
        for subject in &answer.subjects {
            let Some(at) = self.name_location(subject) else { continue };
            let mut opened: Vec<PathBuf> = Vec::new();
            for edge in answer.edges.iter().filter(|edge| edge.to == *subject) {
                let path = self.index.root().join(edge.from.path());
                if opened.len() < MAX_OPENED && !opened.contains(&path) {
                    opened.push(path);
                }
            }
            let Some(found) = servers.references(&at, &opened) else { continue };
            let confirmed: Vec<_> = found
                .iter()
                .filter(|location| **location != at)
                .filter_map(|location| self.edge_at(location, subject))
                .collect();
            // A server does not object to a call on a value of unknown type, but neither does it
            // list it. So a guess is dropped only where the server names another definition.
            answer.edges.retain(|edge| {
                let is_replaced = confirmed
                    .iter()
                    .any(|it| (it.from.path(), it.line) == (edge.from.path(), edge.line));
                let is_refuted = || {
                    let was_opened = opened.contains(&self.index.root().join(edge.from.path()));
                    let mention = edge
                        .from
                        .source
                        .mentions(subject.short_name())
                        .find(|it| it.line == edge.line);
                    let at = mention
                        .filter(|_| was_opened)
                        .map(|it| self.location(&edge.from, it.line, it.column));
                    at.and_then(|at| servers.definition(&at)).is_some_and(|found| !found.is_empty())
                };
                let is_doubtful = edge.evidence == Evidence::NameMatch || subject.is_overloaded();
                edge.to != *subject || !(is_replaced || is_doubtful && is_refuted())
            });
            answer.edges.extend(confirmed);
        }
        answer.edges = tidy(std::mem::take(&mut answer.edges));
    }

    fn edge_at(&self, location: &Location, to: &Node) -> Option<Edge> {
        let around = self.node_at(location)?;
        let (source, line) = (&around.source, location.line);
        let reference = source
            .facts
            .references
            .iter()
            .find(|it| (it.line, it.column) == (line, location.column));
        let from = reference.map_or_else(|| around.clone(), |it| source.node(it.enclosing));
        let kind = match reference {
            Some(reference) => kind_of(&from, reference),
            None if source.facts.imports.iter().any(|import| import.line == line) => {
                EdgeKind::Imports
            }
            None => EdgeKind::References,
        };
        Some(Edge { from, to: to.clone(), kind, line, evidence: Evidence::LanguageServer })
    }

    fn node_at(&self, location: &Location) -> Option<Node> {
        let path = location.path.strip_prefix(self.index.root()).ok()?.to_str()?;
        Some(self.source(&path.replace(std::path::MAIN_SEPARATOR, "/"))?.node_at(location.line))
    }

    fn name_location(&self, node: &Node) -> Option<Location> {
        node.definition().map(|it| self.location(node, it.name_line, it.name_column))
    }

    fn location(&self, file: &Node, line: u32, column: u32) -> Location {
        Location { path: self.index.root().join(file.path()), line, column }
    }
}
