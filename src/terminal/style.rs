//! Colour, and making foreign text safe to show.

use std::borrow::Cow;
use std::io::IsTerminal;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub enum Tone {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

/// Only stderr is ever coloured, so that stdout stays data.
static COLOURED: LazyLock<bool> = LazyLock::new(|| {
    let value = |name| std::env::var(name).unwrap_or_default();
    let forced = !matches!(value("FORCE_COLOR").as_str(), "" | "0");
    let capable = std::io::stderr().is_terminal() && value("TERM") != "dumb";
    value("NO_COLOR").is_empty() && (forced || capable)
});

/// `text`, made inert, in a tone.
pub fn paint(tone: Tone, text: &str) -> String {
    let text = inert(text);
    if *COLOURED { format!("\x1b[{}m{text}\x1b[0m", tone as u8) } else { text.into_owned() }
}

pub fn paint_diff(diff: &str) -> String {
    let line = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => paint(Tone::Bold, line),
        [b'+', ..] => paint(Tone::Green, line),
        [b'-', ..] => paint(Tone::Red, line),
        [b'@', ..] => paint(Tone::Cyan, line),
        _ => inert(line).into_owned(),
    };
    diff.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Spells out the characters that could move the cursor, restyle the screen or reorder text.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_active(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}
