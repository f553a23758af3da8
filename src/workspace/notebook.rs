//! Shows a Jupyter notebook as the text of its cells, and puts an edited text back.
//!
//! Invariant: what an edit does not touch keeps its bytes, outputs included. A cell whose code
//! changes loses its outputs, which that code no longer gives.

use std::ops::Range;
use std::path::Path;

use jsonc_parser::common::Ranged;
use serde_json::{Map, Value, json};
use similar::Algorithm;

/// Each kind of cell, and the line that starts one.
const MARKERS: [(&str, &str); 3] = [
    ("code", "# %% [code cell]"),
    ("markdown", "# %% [markdown cell]"),
    ("raw", "# %% [raw cell]"),
];

pub struct Notebook<'a> {
    json: &'a str,
    /// The list of cells with its brackets, as bytes of `json`.
    list: Range<usize>,
    cells: Vec<Cell>,
    stored: Vec<(Range<usize>, Map<String, Value>)>,
    /// From format 4.5 on, every cell needs an id. Before it, none may have one.
    has_ids: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cell {
    kind: &'static str,
    source: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a notebook's text must start with `# %% [code cell]` or `# %% [markdown cell]`")]
pub struct NoMarker;

pub fn is_notebook(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// The text of a notebook with only its code, each line in its place.
pub fn code_only(text: &str) -> String {
    let mut is_code = true;
    let keep = |line| {
        is_code = kind_started_by(line).map_or(is_code, |kind| kind == "code");
        [if is_code { line } else { "" }, "\n"]
    };
    text.lines().flat_map(keep).collect()
}

fn kind_started_by(line: &str) -> Option<&'static str> {
    MARKERS.iter().find(|(_, marker)| *marker == line.trim_end()).map(|(kind, _)| *kind)
}

impl<'a> Notebook<'a> {
    pub const EMPTY: &'static str =
        "{\n \"cells\": [],\n \"metadata\": {},\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n";

    /// `None` for anything but a notebook of format 4 whose cells can be told apart as text.
    pub fn parse(json: &'a str) -> Option<Self> {
        let Value::Object(mut whole) = serde_json::from_str(json).ok()? else { return None };
        let Value::Array(values) = whole.remove("cells")? else { return None };
        let tree = jsonc_parser::parse_to_ast(json, &<_>::default(), &<_>::default()).ok()?.value?;
        let list = tree.as_object()?.get_array("cells")?;
        let mut notebook = Self {
            json,
            list: list.start()..list.end(),
            cells: Vec::new(),
            stored: Vec::new(),
            has_ids: whole.get("nbformat_minor").and_then(Value::as_u64) >= Some(5),
        };
        for (value, element) in values.into_iter().zip(&list.elements) {
            let Value::Object(fields) = value else { return None };
            let written = fields.get("cell_type")?;
            let (kind, _) = MARKERS.into_iter().find(|(kind, _)| written == kind)?;
            let source: String = match fields.get("source")? {
                Value::Array(lines) => lines.iter().map(Value::as_str).collect::<Option<_>>()?,
                other => other.as_str()?.to_owned(),
            };
            if source.lines().any(|line| kind_started_by(line).is_some()) {
                return None;
            }
            notebook.cells.push(Cell { kind, source });
            notebook.stored.push((element.start()..element.end(), fields));
        }
        Some(notebook)
    }

    /// Whether it has the fields that Jupyter requires.
    pub fn is_complete(&self) -> bool {
        let whole: Value = serde_json::from_str(self.json).unwrap_or_default();
        let is_complete = |(_, cell): &(_, Map<String, Value>)| {
            let has = |key: &str| cell.contains_key(key);
            has("metadata")
                && (cell["cell_type"] != "code" || has("outputs") && has("execution_count"))
        };
        ["nbformat", "nbformat_minor", "metadata"].iter().all(|key| whole.get(key).is_some())
            && self.stored.iter().all(is_complete)
    }

    pub fn text(&self) -> String {
        let show = |cell: &Cell| format!("# %% [{} cell]\n{}\n", cell.kind, cell.source);
        self.cells.iter().map(show).collect()
    }

    /// The notebook's JSON, with the cells of `text` in place of its own.
    pub fn with_text(&self, text: &str) -> Result<String, NoMarker> {
        let cells = cells_of(text)?;
        if cells == self.cells {
            return Ok(self.json.to_owned());
        }
        let mut written: Vec<String> = Vec::new();
        for change in similar::capture_diff_slices(Algorithm::Myers, &self.cells, &cells) {
            let mut unused = change.old_range();
            for cell in &cells[change.new_range()] {
                let old = unused.clone().find(|&old| self.cells[old].kind == cell.kind);
                unused.start = old.map_or(unused.start, |old| old + 1);
                written.push(match old {
                    Some(old) if self.cells[old] == *cell => {
                        self.json[self.stored[old].0.clone()].to_owned()
                    }
                    Some(old) => self.write(cell, self.stored[old].1.clone()),
                    None => self.write(cell, self.new_fields(cell)),
                });
            }
        }
        let [outer, inner] = [1, 2].map(|depth| self.line_break(depth));
        let list = format!("[{inner}{}{outer}]", written.join(&format!(",{inner}")));
        Ok([&self.json[..self.list.start], &list, &self.json[self.list.end..]].concat())
    }

    fn new_fields(&self, cell: &Cell) -> Map<String, Value> {
        let mut fields = Map::new();
        fields.insert("cell_type".into(), cell.kind.into());
        if self.has_ids {
            fields.insert("id".into(), format!("{:08x}", fastrand::u32(..)).into());
        }
        fields.insert("metadata".into(), json!({}));
        fields
    }

    fn write(&self, cell: &Cell, mut fields: Map<String, Value>) -> String {
        if cell.kind == "code" {
            fields.insert("execution_count".into(), Value::Null);
            fields.insert("outputs".into(), json!([]));
        }
        fields.insert("source".into(), cell.source.split_inclusive('\n').collect());
        // As Jupyter orders them.
        fields.sort_keys();
        let pretty = format!("{:#}", Value::Object(fields));
        let indent = |line: &str| {
            let content = line.trim_start_matches(' ');
            self.line_break(2 + (line.len() - content.len()) / 2) + content
        };
        pretty.lines().map(indent).collect::<String>().trim_start().to_owned()
    }

    /// The file's own line end and indentation. Empty if it is all on one line.
    fn line_break(&self, depth: usize) -> String {
        let Some((first, rest)) = self.json.trim().split_once('\n') else { return String::new() };
        let step = &rest[..rest.len() - rest.trim_start_matches([' ', '\t']).len()];
        format!("{}\n{}", if first.ends_with('\r') { "\r" } else { "" }, step.repeat(depth))
    }
}

fn cells_of(text: &str) -> Result<Vec<Cell>, NoMarker> {
    let mut cells: Vec<Cell> = Vec::new();
    for line in text.split_inclusive('\n') {
        match (kind_started_by(line), cells.last_mut()) {
            (Some(kind), _) => cells.push(Cell { kind, source: String::new() }),
            (None, Some(cell)) => cell.source += line,
            (None, None) if line.trim().is_empty() => {}
            (None, None) => return Err(NoMarker),
        }
    }
    for cell in cells.iter_mut().filter(|cell| cell.source.ends_with('\n')) {
        cell.source.pop();
    }
    Ok(cells)
}
