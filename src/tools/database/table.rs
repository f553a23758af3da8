//! A statement's result, kept within its limits while it arrives.

use super::Statement;
use crate::platform::digest;
use crate::platform::text::Cut;
use crate::policy::Redactor;

const LONGEST_CELL: usize = 500;
/// Kept past a cell's limit until it is redacted, so that no key is cut in two first.
const MARGIN: usize = 300;
const SHOWN_BYTES: usize = 32;

pub(super) struct Table {
    pub columns: Vec<String>,
    /// `None` is NULL.
    pub rows: Vec<Vec<Option<String>>>,
    pub changed: Option<u64>,
    pub is_cut: bool,
    most_rows: usize,
    room: usize,
}

impl Table {
    pub fn new(statement: &Statement, columns: Vec<String>) -> Self {
        let (most_rows, room) = (statement.most_rows, statement.most_bytes);
        Self { columns, rows: Vec::new(), changed: None, is_cut: false, most_rows, room }
    }

    /// Says whether there is a point in reading on.
    pub fn add(&mut self, row: Vec<Option<String>>) -> bool {
        let size = |cell: &Option<String>| {
            cell.as_deref().map_or(4, |it| it.first_chars(LONGEST_CELL).len()) + 3
        };
        let size: usize = row.iter().map(size).sum();
        self.is_cut |=
            self.rows.len() == self.most_rows || size > self.room && !self.rows.is_empty();
        if !self.is_cut {
            self.room = self.room.saturating_sub(size);
            self.rows.push(row);
        }
        !self.is_cut
    }

    pub fn render(&self, redactor: &Redactor) -> String {
        let count = |number: u64| format!("{number} row{}", if number == 1 { "" } else { "s" });
        if self.columns.is_empty() {
            return format!("Done; {} changed.", count(self.changed.unwrap_or(0)));
        }
        let shown = |text: &str| {
            let kept = redactor.redact(text).abridged_to_chars(LONGEST_CELL);
            kept.replace('\n', "\\n").replace('\r', "\\r").replace('|', "\\|")
        };
        let cell = |cell: &Option<String>| match cell.as_deref() {
            None => "NULL".into(),
            Some(text @ ("" | "NULL")) => format!("'{text}'"),
            Some(text) => shown(text),
        };
        let mut lines = vec![self.columns.iter().map(|name| shown(name)).collect::<Vec<_>>()];
        lines.extend(self.rows.iter().map(|row| row.iter().map(cell).collect()));
        let lines: String = lines.iter().map(|cells| cells.join(" | ") + "\n").collect();
        let rows = count(self.rows.len() as u64);
        match self.is_cut {
            true => format!("{lines}(truncated: the first {rows}; narrow the query to see others)"),
            false => format!("{lines}({rows})"),
        }
    }
}

pub(super) fn text_cell(text: &str) -> String {
    text.first_chars(LONGEST_CELL + MARGIN).to_owned()
}

pub(super) fn bytes_cell(bytes: &[u8]) -> String {
    match std::str::from_utf8(bytes) {
        Ok(text) if !text.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
            text_cell(text)
        }
        _ if bytes.len() <= SHOWN_BYTES => format!("x'{}'", digest::hex(bytes)),
        _ => format!("x'{}…' ({} bytes)", digest::hex(&bytes[..SHOWN_BYTES]), bytes.len()),
    }
}
