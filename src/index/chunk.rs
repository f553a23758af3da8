//! Cuts a file into the pieces that are ranked: functions, types, sections and runs of lines.
//!
//! Invariant: every line with text belongs to exactly one chunk, the innermost around it.

use super::Symbol;
use super::syntax::{Definition, Kind};
use crate::platform::text::Cut;

/// The longest run of lines outside any definition that makes one chunk.
const RUN_LINES: u32 = 40;
/// A constant or macro gets its own chunk from this many lines.
const LONG_VALUE_LINES: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Qualified. Empty for a run of lines.
    pub name: String,
    pub shape: Shape,
    pub start_line: u32,
    pub end_line: u32,
    pub name_line: u32,
    /// How many conditions and loops it holds.
    pub branches: u32,
}

impl Chunk {
    /// From 0 for a declaration to about 1 for a function that branches fifty times.
    pub fn logic(&self) -> f32 {
        (self.branches as f32).ln_1p() / 4.0
    }

    /// A function, or what JavaScript writes in place of one: `const Row = memo(() => …)`.
    pub fn is_code(&self) -> bool {
        self.shape == Shape::Function || self.shape == Shape::Value && self.branches > 0
    }

    /// Without the names of the definitions around it.
    pub fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn line_count(&self) -> u32 {
        (self.end_line + 1).saturating_sub(self.start_line)
    }

    /// Whether it is a source file's module of tests, or a part of that.
    pub fn is_of_inline_tests(&self) -> bool {
        matches!(self.name.split('.').next(), Some("tests" | "test"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Function,
    Type,
    Value,
    Section,
    Lines,
}

impl Shape {
    pub const ALL: [Self; 5] =
        [Self::Function, Self::Type, Self::Value, Self::Section, Self::Lines];
}

pub fn of_definitions(definitions: &[Definition], lines: &[&str]) -> Vec<Chunk> {
    let chunk = |definition: &Definition| {
        let shape = match definition.kind {
            Kind::Function | Kind::Method => Shape::Function,
            Kind::Class | Kind::Interface | Kind::Extension | Kind::Module => Shape::Type,
            Kind::TypeAlias | Kind::Variable | Kind::Macro => Shape::Value,
        };
        let is_short = definition.end_line - definition.start_line + 1 < LONG_VALUE_LINES;
        if shape == Shape::Value && (is_short || definition.parent.is_some()) {
            return None;
        }
        let above = lines.iter().take(definition.start_line as usize - 1).rev();
        let remarks = above.take(100).take_while(|line| is_remark(line)).count() as u32;
        Some(Chunk {
            name: definition.qualified_name.clone(),
            shape,
            start_line: definition.start_line - remarks,
            end_line: definition.end_line,
            name_line: definition.name_line,
            branches: 0,
        })
    };
    definitions.iter().filter_map(chunk).collect()
}

/// A comment or attribute, which belongs to the definition below it.
pub fn is_remark(line: &str) -> bool {
    let line = line.trim();
    line == "#" || ["//", "/*", "*", "# ", "#[", "@"].iter().any(|mark| line.starts_with(mark))
}

/// The sections of Markdown, or of text with underlined headings.
pub fn of_headings(lines: &[&str]) -> Vec<Chunk> {
    let mut sections: Vec<Chunk> = Vec::new();
    let mut fenced = false;
    for (number, line) in (1..).zip(lines) {
        fenced ^= line.starts_with("```");
        let hashed =
            line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#'));
        let below = lines.get(number as usize).map_or("", |below| below.trim_end());
        let underlined = below.len() >= 3
            && ["=", "-", "~"].iter().any(|c| below.trim_matches(|it| c.contains(it)).is_empty());
        let title = hashed.or(underlined.then_some(line)).map(str::trim);
        if let Some(title) = title.filter(|it| !fenced && it.contains(char::is_alphanumeric)) {
            if let Some(previous) = sections.last_mut() {
                previous.end_line = number - 1;
            }
            sections.push(Chunk {
                name: title.first_bytes(120).to_owned(),
                shape: Shape::Section,
                start_line: number,
                end_line: lines.len() as u32,
                name_line: number,
                branches: 0,
            });
        }
    }
    sections
}

/// The pieces of a document that is not in the index.
pub fn sections_of(text: &str) -> Vec<Symbol> {
    let lines: Vec<&str> = text.lines().collect();
    let mut chunks = of_headings(&lines);
    cover(&mut chunks, &lines);
    chunks.iter().map(Symbol::from).collect()
}

/// Adds chunks for the lines that have none, and returns the chunk of each line.
pub fn cover(chunks: &mut Vec<Chunk>, lines: &[&str]) -> Vec<Option<usize>> {
    let mut owners = vec![None; lines.len()];
    for (index, chunk) in chunks.iter().enumerate() {
        let end = lines.len().min(chunk.end_line as usize);
        owners[(chunk.start_line as usize - 1).min(end)..end].fill(Some(index));
    }
    let mut run: Option<usize> = None;
    for ((number, line), owner) in (1..).zip(lines).zip(&mut owners) {
        if owner.is_some() {
            run = None;
        } else if !line.trim().is_empty() {
            let open = run.filter(|&run| number - chunks[run].start_line < RUN_LINES);
            let index = open.unwrap_or_else(|| {
                let (name, shape) = (String::new(), Shape::Lines);
                chunks.push(Chunk {
                    name,
                    shape,
                    start_line: number,
                    end_line: number,
                    name_line: number,
                    branches: 0,
                });
                chunks.len() - 1
            });
            chunks[index].end_line = number;
            run = Some(index);
            *owner = run;
        }
    }
    owners
}
