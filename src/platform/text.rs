//! Cuts text down to size, never inside a character.

pub trait Cut {
    /// The longest start of at most `limit` bytes.
    fn first_bytes(&self, limit: usize) -> &str;

    /// The longest end of at most `limit` bytes.
    fn last_bytes(&self, limit: usize) -> &str;

    fn first_chars(&self, limit: usize) -> &str;

    /// [`Self::first_bytes`], and `…` if there was more.
    fn abridged_to_bytes(&self, limit: usize) -> String;

    /// [`Self::first_chars`], and `…` if there was more.
    fn abridged_to_chars(&self, limit: usize) -> String;
}

impl Cut for str {
    fn first_bytes(&self, limit: usize) -> &str {
        &self[..self.floor_char_boundary(limit)]
    }

    fn last_bytes(&self, limit: usize) -> &str {
        &self[self.ceil_char_boundary(self.len().saturating_sub(limit))..]
    }

    fn first_chars(&self, limit: usize) -> &str {
        self.char_indices().nth(limit).map_or(self, |(end, _)| &self[..end])
    }

    fn abridged_to_bytes(&self, limit: usize) -> String {
        marked(self.first_bytes(limit), self)
    }

    fn abridged_to_chars(&self, limit: usize) -> String {
        marked(self.first_chars(limit), self)
    }
}

fn marked(kept: &str, whole: &str) -> String {
    if kept.len() < whole.len() { format!("{kept}…") } else { whole.to_owned() }
}

/// At most about `limit` bytes, cut between lines where lines are short enough.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    let Some((head, tail)) = split_for_cut(text, limit) else { return text.to_owned() };
    format!("{head}\n[{} bytes omitted]\n{tail}", text.len() - head.len() - tail.len())
}

/// The two ends that [`head_and_tail`] keeps. `None` when the whole text fits.
pub fn split_for_cut(text: &str, limit: usize) -> Option<(&str, &str)> {
    if text.len() <= limit {
        return None;
    }
    let head = text.first_bytes(limit * 2 / 5);
    let tail = text.last_bytes(limit * 3 / 5);
    let head =
        head.rfind('\n').filter(|end| *end > head.len() / 2).map_or(head, |end| &head[..end]);
    let tail = tail.find('\n').filter(|at| *at < tail.len() / 2).map_or(tail, |at| &tail[at + 1..]);
    Some((head, tail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_all_that_fits_and_marks_only_a_loss() {
        let text = "aé漢";
        assert_eq!([0, 2, 3, 9].map(|limit| text.first_bytes(limit)), ["", "a", "aé", text]);
        assert_eq!([2, 4, 5, 9].map(|limit| text.last_bytes(limit)), ["", "漢", "é漢", text]);
        assert_eq!([0, 2, 3, 9].map(|limit| text.first_chars(limit)), ["", "aé", text, text]);
        assert_eq!([5, 6].map(|limit| text.abridged_to_bytes(limit)), ["aé…", text]);
        assert_eq!([2, 3].map(|limit| text.abridged_to_chars(limit)), ["aé…", text]);
    }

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
