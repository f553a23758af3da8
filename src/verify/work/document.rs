//! `state.md` as text. An update rewrites one line, so whatever else a person typed stays.

use std::ops::Range;

use super::fields::{Field, MANDATE, Shape};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// Each with its own line end.
    lines: Vec<String>,
}

impl Document {
    /// The error says which line of the header is wrong.
    pub fn parse(text: &str, id: &str) -> Result<Self, String> {
        let document = Self { lines: text.split_inclusive('\n').map(str::to_owned).collect() };
        for (key, expected) in [("Kind", "work-state"), ("Contract", "b9-1"), ("Work", id)] {
            match document.header(key) {
                Some(found) if found == expected => {}
                Some(found) => {
                    return Err(format!("it says `{key}: {found}`, not `{key}: {expected}`"));
                }
                None => return Err(format!("it lacks the line `{key}: {expected}`")),
            }
        }
        Ok(document)
    }

    pub fn text(&self) -> String {
        self.lines.concat()
    }

    pub fn header(&self, key: &str) -> Option<&str> {
        let mut header = self.lines.iter().take_while(|line| heading(line, 2).is_none());
        header.find_map(|line| labelled(line.trim_start_matches('\u{feff}'), key))
    }

    /// A field's text; one item a line for the mandate's lists.
    pub fn get(&self, field: &Field) -> String {
        let Some(section) = self.section(0..self.lines.len(), 2, field.section) else {
            return String::new();
        };
        if field.section != MANDATE {
            let found = self.lines[section].iter().find_map(|line| value(line, field.label));
            return found.unwrap_or_default().to_owned();
        }
        let body = self.section(section, 3, field.label).unwrap_or_default();
        let lines: Vec<_> = self.lines[body].iter().map(|line| line.trim_end()).collect();
        lines.join("\n").trim().to_owned()
    }

    pub fn items(&self, field: &Field) -> Vec<String> {
        let text = self.get(field);
        if field.shape == Shape::List && field.section == MANDATE {
            let items = text.lines().map(|line| bullet(line).unwrap_or(line).trim().to_owned());
            return items.filter(|item| !item.is_empty()).collect();
        }
        split(&text)
    }

    /// For fields outside the mandate. The value is put on one line, so it cannot pose as structure.
    pub fn set(&mut self, field: &Field, new: &str) {
        let end = if self.lines.first().is_some_and(|line| line.ends_with("\r\n")) {
            "\r\n"
        } else {
            "\n"
        };
        let line = format!("- {}: {}", field.label, flatten(new)).trim_end().to_owned() + end;
        if let Some(last) = self.lines.last_mut().filter(|last| !last.ends_with('\n')) {
            *last += end;
        }
        let Some(section) = self.section(0..self.lines.len(), 2, field.section) else {
            self.lines.extend([
                end.to_owned(),
                format!("## {}{end}", field.section),
                end.to_owned(),
                line,
            ]);
            return;
        };
        match section.clone().find(|at| value(&self.lines[*at], field.label).is_some()) {
            Some(at) => self.lines[at] = line,
            None => {
                let last = section.clone().rfind(|at| !self.lines[*at].trim().is_empty());
                self.lines.insert(last.map_or(section.start, |at| at + 1), line);
            }
        }
    }

    /// The lines under a heading, up to the next one of its level.
    fn section(&self, within: Range<usize>, level: usize, title: &str) -> Option<Range<usize>> {
        let title_at = |at: &usize| heading(&self.lines[*at], level);
        let start = within.clone().find(|at| title_at(at).is_some_and(|it| same(it, title)))? + 1;
        Some(start..(start..within.end).find(|at| title_at(at).is_some()).unwrap_or(within.end))
    }
}

fn heading(line: &str, level: usize) -> Option<&str> {
    line.strip_prefix(&"###"[..level])?.strip_prefix(char::is_whitespace)
}

fn bullet(line: &str) -> Option<&str> {
    line.strip_prefix(['-', '*'])?.strip_prefix(char::is_whitespace)
}

fn value<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    labelled(bullet(line)?, label)
}

fn labelled<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.split_once(':').filter(|(found, _)| same(found, label)).map(|(_, value)| value.trim())
}

fn same(found: &str, wanted: &str) -> bool {
    found.to_lowercase().split_whitespace().eq(wanted.to_lowercase().split_whitespace())
}

pub fn flatten(text: &str) -> String {
    let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let parts: Vec<_> = text.split(breaks).map(str::trim).filter(|part| !part.is_empty()).collect();
    parts.join(" ")
}

/// Joins with `; `, escaping `\` and `;`.
pub fn join<T: AsRef<str>>(items: &[T]) -> String {
    let escape = |item: &T| item.as_ref().replace('\\', r"\\").replace(';', r"\;");
    items.iter().map(escape).collect::<Vec<_>>().join("; ")
}

pub fn split(text: &str) -> Vec<String> {
    let (mut items, mut item) = (Vec::new(), String::new());
    let mut characters = text.chars().chain([' ', ';']).peekable();
    while let Some(c) = characters.next() {
        match c {
            '\\' => item.push(characters.next_if(|next| matches!(next, '\\' | ';')).unwrap_or(c)),
            ';' => items.push(std::mem::take(&mut item).trim().to_owned()),
            _ => item.push(c),
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::work::fields::{FIELDS, field};

    const HEADER: &str = "# Trabajo: t\n\nKind: work-state\nContract: b9-1\nWork: a\n";

    #[test]
    fn any_text_round_trips_and_changes_no_other_field() {
        let pieces =
            ["a", " ", ";", "\\", "\n", "\r\n", "## Cierre", "- Estado: x", "é", ":", "\u{2028}"];
        let mut random = fastrand::Rng::with_seed(5);
        let mut document = Document::parse(&format!("{HEADER}my own note"), "a").unwrap();
        let writable: Vec<_> = FIELDS.iter().filter(|field| field.section != MANDATE).collect();
        for _ in 0..300 {
            let mut text = || (0..6).map(|_| random.choice(pieces).unwrap()).collect::<String>();
            let items = [flatten(&format!("x{}", text())), flatten(&format!("y{}", text()))];
            let (raw, target) = (text(), random.choice(&writable).unwrap());
            let others = |document: &Document| -> Vec<String> {
                FIELDS
                    .iter()
                    .filter(|it| it.name != target.name)
                    .map(|it| document.get(it))
                    .collect()
            };
            let before = others(&document);
            document.set(target, &raw);
            document = Document::parse(&document.text(), "a").unwrap();
            assert_eq!(others(&document), before);
            document.set(target, &join(&items));
            assert_eq!(document.items(target), items);
        }
        assert!(document.text().contains("my own note\n"));
    }

    #[test]
    fn labels_match_in_any_case_and_line_ends_stay() {
        let text = format!("\u{feff}{HEADER}## ESTADO OPERATIVO\n* siguiente PASO: old\n  mine\n");
        let mut document = Document::parse(&text.replace('\n', "\r\n"), "a").unwrap();
        assert_eq!(document.get(field("siguiente_paso")), "old");
        document.set(field("siguiente_paso"), "new");
        let expected = text.replace("* siguiente PASO: old", "- Siguiente paso: new");
        assert_eq!(document.text(), expected.replace('\n', "\r\n"));
    }
}
