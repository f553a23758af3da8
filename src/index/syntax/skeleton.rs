//! Empties function bodies before an outline is parsed, keeping every line in its place.
//!
//! Bodies are most of a file, and the outline needs only to know where they end. Layout shows that
//! many times faster than a parse. Whatever is not laid out as usual is left for the parser.

use std::borrow::Cow;

use crate::index::Language;

pub fn of(language: Language, text: &str) -> Cow<'_, str> {
    match language {
        Language::Python => indented(text).into(),
        Language::C | Language::Cpp | Language::Go => braced(text).into(),
        _ => text.into(),
    }
}

/// Bodies that open at the end of a declaration in the margin, and close in the margin.
fn braced(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let mut out = String::with_capacity(text.len());
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        out.extend([line, "\n"]);
        let head = match line.trim_end().strip_suffix('{') {
            Some("") if at > 0 => lines[at - 1],
            Some(head) if line.starts_with(char::is_alphabetic) => head,
            _ => "",
        };
        at += 1;
        if head.trim_end().ends_with([')', '=']) || head.starts_with("func ") {
            let is_inside = |line: &&&str| {
                !line.starts_with(['}', '{']) && !line.contains('`') && !starts_declaration(line)
            };
            let length = lines[at..].iter().take_while(is_inside).count();
            if lines.get(at + length).is_some_and(|line| line.starts_with('}')) {
                out.extend(std::iter::repeat_n('\n', length));
                at += length;
            }
        }
    }
    out
}

/// Text in the margin, other than a label.
fn starts_declaration(line: &str) -> bool {
    line.starts_with(char::is_alphabetic) && !line.trim_end().ends_with(':')
}

fn indented(text: &str) -> String {
    let mut out = String::with_capacity(text.len() / 4);
    let mut lexer = Lexer::default();
    // The margin of the `def` whose body is being dropped.
    let mut function: Option<&str> = None;
    let mut dropping = false;
    // Lines not yet written, and how many of them reach up to the body's last statement.
    let (mut held, mut body) = (0, 0);
    let flush = |out: &mut String, margin: &str, held: usize, body: usize| {
        out.extend(std::iter::repeat_n('\n', body.saturating_sub(1)));
        if body > 0 {
            out.extend([margin, " 0\n"]);
        }
        out.extend(std::iter::repeat_n('\n', held - body));
    };
    for line in text.lines() {
        let code = line.trim_start_matches([' ', '\t']);
        let is_code = !lexer.is_between_statements() || !code.is_empty() && !code.starts_with('#');
        if is_code && lexer.is_between_statements() {
            let margin = &line[..line.len() - code.len()];
            dropping = function.is_some_and(|outer| margin.len() > outer.len());
            if !dropping {
                flush(&mut out, function.unwrap_or_default(), held, body);
                (held, body) = (0, 0);
                function =
                    (code.starts_with("def ") || code.starts_with("async def ")).then_some(margin);
            }
        }
        lexer.read(code.as_bytes());
        if dropping {
            held += 1;
            body = if is_code { held } else { body };
        } else {
            out.extend([line, "\n"]);
        }
    }
    flush(&mut out, function.unwrap_or_default(), held, body);
    // An open bracket or string has swallowed the rest; the parser recovers better from that.
    if lexer.is_between_statements() { out } else { text.to_owned() }
}

/// Follows Python's strings and brackets from line to line.
#[derive(Default)]
struct Lexer {
    quote: Option<&'static [u8]>,
    depth: usize,
    continued: bool,
}

impl Lexer {
    fn is_between_statements(&self) -> bool {
        self.quote.is_none() && self.depth == 0 && !self.continued
    }

    fn read(&mut self, line: &[u8]) {
        const QUOTES: [&[u8]; 4] = [b"\"\"\"", b"'''", b"\"", b"'"];
        let mut at = 0;
        while let Some(&byte) = line.get(at) {
            let mut step = 1;
            match (self.quote, byte) {
                (_, b'\\') => step = 2,
                (Some(quote), b'"' | b'\'') if line[at..].starts_with(quote) => {
                    (self.quote, step) = (None, quote.len())
                }
                (None, b'"' | b'\'') => {
                    self.quote = QUOTES.into_iter().find(|quote| line[at..].starts_with(quote));
                    step = self.quote.map_or(1, <[u8]>::len);
                }
                (None, b'#') => break,
                (None, b'(' | b'[' | b'{') => self.depth += 1,
                (None, b')' | b']' | b'}') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            at += step;
        }
        self.continued = at > line.len();
        self.quote = self.quote.filter(|quote| quote.len() == 3 || self.continued);
    }
}
