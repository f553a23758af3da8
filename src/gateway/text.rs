//! Fits foreign text into a message, and keeps it text.

/// It takes no room, and parts what would otherwise be read as one mark.
const BREAK: char = '\u{200b}';

/// In UTF-16 units, which is never less than what any of the services counts.
pub fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The longest start within `limit`, up to a line's end if one is in its second half.
pub fn head(text: &str, limit: usize) -> &str {
    let mut used = 0;
    let too_far = text.char_indices().find(|(_, c)| {
        used += c.len_utf16();
        used > limit
    });
    let Some((end, _)) = too_far else { return text };
    let line_end = text[..end].rfind('\n').map(|at| at + 1).filter(|at| *at > end / 2);
    &text[..line_end.unwrap_or(end)]
}

/// Pieces within `limit` that together are the text.
pub fn split(mut text: &str, limit: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece = head(text, limit.max(2));
        text = &text[piece.len()..];
        pieces.push(piece);
    }
    pieces
}

/// Text that cannot end a code block, since no three backticks touch.
pub fn without_fences(text: &str) -> String {
    let (mut safe, mut run) = (String::with_capacity(text.len()), 0);
    for c in text.chars() {
        run = if c == '`' { run + 1 } else { 0 };
        if run == 3 {
            safe.push(BREAK);
            run = 1;
        }
        safe.push(c);
    }
    safe
}

/// Markdown for Discord and GitHub, neither of which finds mentions, links or markup in a block.
pub fn with_block(headline: &str, body: &str) -> String {
    match body.trim_end() {
        "" => headline.to_owned(),
        body => format!("{headline}\n```\n{}\n```", without_fences(body)),
    }
}

/// One line for a title or a commit, which mentions nobody and closes no issue.
pub fn title(text: &str) -> String {
    let line = crate::undo::one_line(text);
    let parted = line.chars().flat_map(|c| [Some(c), matches!(c, '@' | '#').then_some(BREAK)]);
    parted.flatten().take(200).collect()
}

/// Breaks long lines at spaces, for a code block that would otherwise scroll sideways.
pub fn wrap(text: &str, width: usize) -> String {
    let (mut wrapped, mut column) = (String::with_capacity(text.len()), 0);
    for word in text.split_inclusive([' ', '\n']) {
        if column > 0 && column + word.trim_end().chars().count() > width {
            wrapped.push('\n');
            column = 0;
        }
        wrapped.push_str(word);
        column = if word.ends_with('\n') { 0 } else { column + word.chars().count() };
    }
    wrapped
}
