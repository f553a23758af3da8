//! Keeps the head and the tail of a command's output in flat memory, and makes it plain text.

use std::collections::VecDeque;

const KEPT_AT_EACH_END: usize = 512 * 1024;

#[derive(Clone, Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT_AT_EACH_END - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(KEPT_AT_EACH_END);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    /// The text, and the number of bytes left out of its middle.
    pub fn finish(mut self) -> (String, u64) {
        if self.omitted == 0 {
            self.head.extend(self.tail);
            return (plain(&self.head), 0);
        }
        let tail = &*self.tail.make_contiguous();
        let is_inside_character = |byte: &u8| byte & 0xc0 == 0x80;
        let head_end = memchr::memrchr(b'\n', &self.head).filter(|at| *at > KEPT_AT_EACH_END / 2);
        let head_end = head_end.or_else(|| self.head.iter().rposition(|b| !is_inside_character(b)));
        let tail_start = memchr::memchr(b'\n', &tail[..KEPT_AT_EACH_END / 2]).map(|at| at + 1);
        let tail_start = tail_start.or_else(|| tail.iter().position(|b| !is_inside_character(b)));
        let (head_end, tail_start) = (head_end.unwrap_or(0), tail_start.unwrap_or(0));
        let omitted = self.omitted + (self.head.len() - head_end + tail_start) as u64;
        let (head, tail) = (plain(&self.head[..head_end]), plain(&tail[tail_start..]));
        (format!("{head}\n[{omitted} bytes omitted]\n{tail}"), omitted)
    }
}

/// What a terminal would be left showing, roughly: no escape sequences, and of a line that was
/// redrawn only its last state.
pub fn plain(bytes: &[u8]) -> String {
    let text = crate::platform::decode_output(bytes);
    let mut shown = String::with_capacity(text.len());
    let (mut line_start, mut at_margin) = (0, false);
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\n' => {
                shown.push('\n');
                (line_start, at_margin) = (shown.len(), false);
            }
            '\r' => at_margin = true,
            '\x08' if shown.len() > line_start => drop(shown.pop()),
            '\x1b' => at_margin |= skip_escape(&mut letters) == Some('G'),
            _ if letter.is_control() && letter != '\t' => {}
            _ => {
                if std::mem::take(&mut at_margin) {
                    shown.truncate(line_start);
                }
                shown.push(letter);
            }
        }
    }
    shown
}

/// Returns the final letter of a control sequence. No sequence swallows a line end.
fn skip_escape(letters: &mut std::iter::Peekable<std::str::Chars>) -> Option<char> {
    match letters.next_if(|letter| *letter != '\n')? {
        '[' => {
            while letters.next_if(|letter| (' '..='?').contains(letter)).is_some() {}
            return letters.next_if(|letter| ('@'..='~').contains(letter));
        }
        ']' | 'P' | '_' | '^' => {
            while letters.next_if(|letter| !"\x07\x1b\n".contains(*letter)).is_some() {}
        }
        '(' | ')' | '#' => drop(letters.next_if(|letter| *letter != '\n')),
        _ => {}
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_redraws_are_stripped() {
        for (raw, shown) in [
            ("\x1b[1;31mred\x1b(B\x1b[0m\r\n", "red\n"),
            ("a\n 10%\r 50%\r100%\r\nb", "a\n100%\nb"),
            ("wait\x1b[2K\x1b[1Gdone", "done"),
            ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x07", "link"),
            ("|\x08/\x08ok\t\0", "ok\t"),
            ("\x1b]unfinished\nnext", "\nnext"),
        ] {
            assert_eq!(plain(raw.as_bytes()), shown);
        }
        assert_eq!(plain(b"a\xffb"), "a\u{fffd}b");
    }

    #[test]
    fn a_flood_is_cut_between_characters_and_every_byte_is_accounted_for() {
        let mut random = fastrand::Rng::with_seed(5);
        for unit in ["漢字🎉", "a🎉\n", "é"] {
            let text = "x".repeat(random.usize(..4)) + &unit.repeat(3_000_000 / unit.len());
            let mut capture = Capture::default();
            text.as_bytes().chunks(random.usize(1000..70_000)).for_each(|part| capture.push(part));
            let (kept, omitted) = capture.finish();
            let (head, tail) = kept.split_once(&format!("\n[{omitted} bytes omitted]\n")).unwrap();
            assert!(text.starts_with(head) && text.ends_with(tail));
            assert_eq!(head.len() + tail.len() + omitted as usize, text.len());
            assert!(head.len() + tail.len() <= 2 * KEPT_AT_EACH_END);
        }
    }
}
