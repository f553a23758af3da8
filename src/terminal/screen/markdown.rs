//! Markdown as rows. Half-written Markdown is ordinary input: a reply is shown as it streams.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};

use super::highlight::highlight;
use super::table;
use super::text::{ACCENT, BOLD, DIM, Flow, PLAIN, Row, STRONG, Spans, span};

/// The number of rows does not depend on `width`, which only chooses how tables are set.
pub fn render(source: &str, width: usize) -> Vec<Row> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut writer = Writer { width, ..Writer::default() };
    Parser::new_ext(source, options).for_each(|event| writer.take(event));
    writer.end_row();
    writer.rows
}

#[derive(Default)]
struct Writer {
    width: usize,
    rows: Vec<Row>,
    open: Spans,
    styles: Vec<Style>,
    nesting: Vec<Nest>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    code: Option<(String, String)>,
    table: Vec<Vec<Spans>>,
    links: Vec<String>,
}

enum Nest {
    Quote,
    /// The marker turns into spaces once it is written.
    Item(String),
}

impl Writer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Code(text) => self.open.push(span(&*text, self.style().patch(ACCENT))),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text),
            Event::SoftBreak | Event::HardBreak => self.end_row(),
            Event::TaskListMarker(done) => self.text(if done { "[x] " } else { "[ ] " }),
            Event::Rule => {
                self.begin_block();
                self.push(Row::words("───", DIM));
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn text(&mut self, text: &str) {
        if let Some((_, code)) = &mut self.code {
            return code.push_str(text);
        }
        for line in text.split_inclusive('\n') {
            self.open.push(span(line.trim_end_matches(['\r', '\n']), self.style()));
            if line.ends_with('\n') {
                self.end_row();
            }
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.begin_block(),
            Tag::Heading { level, .. } => {
                self.begin_block();
                self.styles.push(if level <= HeadingLevel::H2 { STRONG } else { BOLD });
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.nesting.push(Nest::Quote);
            }
            Tag::CodeBlock(kind) => {
                self.begin_block();
                let tag = match &kind {
                    CodeBlockKind::Fenced(info) => info.split([' ', ',', ':']).next(),
                    CodeBlockKind::Indented => None,
                };
                self.code = Some((tag.unwrap_or_default().to_owned(), String::new()));
            }
            Tag::List(first) => {
                self.begin_block();
                self.lists.push(first);
            }
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "- ".into(),
                };
                self.nesting.push(Nest::Item(marker));
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::Emphasis => self.styles.push(PLAIN.add_modifier(Modifier::ITALIC)),
            Tag::Strong => self.styles.push(BOLD),
            Tag::Strikethrough => self.styles.push(PLAIN.add_modifier(Modifier::CROSSED_OUT)),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(PLAIN.add_modifier(Modifier::UNDERLINED));
                self.links.push(dest_url.into_string());
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_row(),
            TagEnd::Heading(_) => {
                self.end_row();
                self.styles.pop();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_row();
                self.nesting.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::CodeBlock => {
                let (tag, code) = self.code.take().unwrap_or_default();
                highlight(&code, &tag)
                    .into_iter()
                    .for_each(|it| self.push(Row::new(Flow::Code, it)));
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.open);
                self.table.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => {
                let indent = |nest: &Nest| match nest {
                    Nest::Quote => 2,
                    Nest::Item(marker) => marker.len(),
                };
                let width = self.width.saturating_sub(self.nesting.iter().map(indent).sum());
                for row in table::rows(&std::mem::take(&mut self.table), width) {
                    self.push(row);
                }
            }
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let target = self.links.pop().unwrap_or_default();
                if self.open.last().is_none_or(|label| label.content != target) {
                    self.open.push(span(format!(" ({target})"), DIM));
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.iter().fold(PLAIN, |all, style| all.patch(*style))
    }

    /// Lists are always set tight: whether one is loose is known only at its end.
    fn begin_block(&mut self) {
        self.end_row();
        if self.nesting.is_empty() && !self.rows.is_empty() {
            self.rows.push(Row::default());
        }
    }

    fn end_row(&mut self) {
        if !self.open.is_empty() {
            let body = std::mem::take(&mut self.open);
            self.push(Row::new(Flow::Words, body));
        }
    }

    fn push(&mut self, row: Row) {
        self.rows.push(self.nesting.iter_mut().rev().fold(row, |row, nest| match nest {
            Nest::Quote => row.within(span("> ", DIM), span("> ", DIM)),
            Nest::Item(marker) => {
                row.after(span(std::mem::replace(marker, " ".repeat(marker.len())), PLAIN))
            }
        }));
    }
}

/// How many rows of a reply that is still streaming can no longer change.
pub fn settled(rows: &[Row]) -> usize {
    // The last row is unfinished, and may yet make the one before it a table's heading.
    let candidates = &rows[..rows.len().saturating_sub(2)];
    candidates.iter().rposition(|row| row.flow != Flow::Table).map_or(0, |last| last + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "# Title\n\nSome **bold** and `code`, [a link](http://x).\nNext 日本語\n\n\
        1. one\n   - inner\n\n2. two\n\n| a | long heading |\n|---|---|\n| wider cell | b |\n| c | d |\n\n\
        > quoted\n\n```py\ndef f():\n\n\treturn 1\n```\n\nEnd <T>\n";

    fn shown(rows: &[Row]) -> Vec<String> {
        rows.iter().map(|row| row.unbroken().to_string()).collect()
    }

    #[test]
    fn blocks_are_set_without_borders() {
        let expected = "Title\n\nSome bold and code, a link (http://x).\nNext 日本語\n\n1. one\n   - inner\n\
            2. two\n\na           long heading\nwider cell  b\nc           d\n\n> quoted\n\n\
            def f():\n\n    return 1\n\nEnd <T>";
        assert_eq!(shown(&render(SAMPLE, 80)).join("\n"), expected);
        assert_eq!(shown(&render(SAMPLE, 12))[10], "a: wider cell · long heading: b");
    }

    #[test]
    fn what_has_settled_never_changes() {
        let whole = shown(&render(SAMPLE, 80));
        for (end, _) in SAMPLE.char_indices() {
            let rows = render(&SAMPLE[..end], 80);
            let count = settled(&rows);
            assert_eq!(shown(&rows[..count]), whole[..count], "{:?}", &SAMPLE[..end]);
        }
    }
}
