//! Cuts text down to size, never inside a character.

/// At most about `limit` bytes, cut between lines where lines are short enough.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(limit * 2 / 5)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit * 3 / 5)..];
    let head =
        head.rfind('\n').filter(|end| *end > head.len() / 2).map_or(head, |end| &head[..end]);
    let tail = tail.find('\n').filter(|at| *at < tail.len() / 2).map_or(tail, |at| &tail[at + 1..]);
    let omitted = text.len() - head.len() - tail.len();
    format!("{head}\n[{omitted} bytes omitted; ask for a narrower part to see them]\n{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_limit_cuts_inside_a_character() {
        let text = format!("first\n{}\nlast", "漢字🎉é".repeat(40));
        for limit in 20..text.len() {
            let cut = head_and_tail(&text, limit);
            assert!(cut.starts_with("first") && cut.ends_with("last"), "{cut}");
            assert!(cut.len() < limit + 70 && cut.contains("bytes omitted"), "{cut}");
        }
    }
}
