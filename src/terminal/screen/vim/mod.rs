//! Vi's keys for the draft: normal and insert mode, counts, operators, and `.`.

mod motion;

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::draft::Draft;
use motion::{Reach, Text};

const LARGEST_COUNT: usize = 999;
/// Keys that stand for an operator and a motion.
const SHORTHANDS: [(char, &str); 7] =
    [('x', "dl"), ('X', "dh"), ('s', "cl"), ('S', "cc"), ('D', "d$"), ('C', "c$"), ('Y', "yy")];

#[derive(Default)]
pub struct Vim {
    pub is_normal: bool,
    /// The keys of a command that is not complete yet.
    pending: String,
    /// What was last deleted or yanked. Whole lines end in a newline.
    register: String,
    holds_lines: bool,
    last_find: Option<(char, char)>,
    /// The last command that changed the text, and the keys that were then typed in.
    last_change: (String, Vec<KeyEvent>),
}

enum Outcome {
    Incomplete,
    Moved,
    Changed,
}

impl Vim {
    /// Takes a key, or returns the one that the prompt should handle in its usual way.
    pub fn press(&mut self, key: KeyEvent, draft: &mut Draft) -> Option<KeyEvent> {
        // A terminal sends Esc and a letter that follows it quickly as Alt and that letter.
        let follows_escape = (key.modifiers - KeyModifiers::SHIFT) == KeyModifiers::ALT
            && key.code.as_char().is_some();
        if key.code == KeyCode::Esc || follows_escape {
            self.escape(draft);
        }
        let is_bare = follows_escape || (key.modifiers - KeyModifiers::SHIFT).is_empty();
        let letter = match key.code {
            KeyCode::Esc => return None,
            _ if !self.is_normal => {
                self.last_change.1.push(key);
                return Some(key);
            }
            KeyCode::Char(letter) if is_bare => letter,
            KeyCode::Backspace => 'h',
            _ => {
                self.pending.clear();
                return Some(key);
            }
        };
        // Alone, these also move through wrapped lines and earlier messages.
        match letter {
            'j' if self.pending.is_empty() => return Some(KeyCode::Down.into()),
            'k' if self.pending.is_empty() => return Some(KeyCode::Up.into()),
            _ => self.pending.push(letter),
        }
        let keys = std::mem::take(&mut self.pending);
        match self.run(&keys, draft) {
            Outcome::Incomplete => self.pending = keys,
            Outcome::Changed => self.last_change = (keys, Vec::new()),
            Outcome::Moved => {}
        }
        self.settle(draft);
        None
    }

    /// Whether Esc has something to do here, rather than interrupt the work.
    pub fn wants_escape(&self) -> bool {
        !self.is_normal || !self.pending.is_empty()
    }

    /// In normal mode the cursor stands on a character, and never after a line's last.
    pub fn settle(&self, draft: &mut Draft) {
        let (text, at) = (Text(draft.text()), draft.before_cursor().len());
        let line = text.line(at);
        if self.is_normal && at == line.end && !line.is_empty() {
            draft.move_to(text.previous(at));
        }
    }

    fn escape(&mut self, draft: &mut Draft) {
        self.pending.clear();
        if !std::mem::replace(&mut self.is_normal, true) {
            let at = draft.before_cursor().len();
            draft.move_to(Text(draft.text()).step(at, 'h', None).map_or(at, |(to, _)| to));
        }
    }

    fn run(&mut self, keys: &str, draft: &mut Draft) -> Outcome {
        let (count, keys) = counted(keys);
        let Some(key) = keys.chars().next() else { return Outcome::Incomplete };
        let keys = SHORTHANDS.iter().find(|it| it.0 == key).map_or(keys, |it| it.1);
        if let Some(rest) = keys.strip_prefix(['d', 'c', 'y']) {
            return self.operate(keys.as_bytes()[0].into(), count, rest, draft);
        }
        let at = draft.before_cursor().len();
        let copy = draft.text().to_owned();
        let text = Text(&copy);
        let line = text.line(at);
        match (key, keys.chars().nth(1)) {
            ('i', _) => self.insert_at(at, draft),
            ('a', _) => self.insert_at(text.next(at).min(line.end), draft),
            ('I', _) => self.insert_at(text.first_word(at), draft),
            ('A', _) => self.insert_at(line.end, draft),
            ('o', _) => {
                draft.replace(line.end..line.end, "\n");
                self.is_normal = false;
            }
            ('O', _) => {
                draft.replace(line.start..line.start, "\n");
                self.insert_at(line.start, draft);
            }
            ('p' | 'P', _) => self.put(key, count, text, draft),
            ('r', None) => return Outcome::Incomplete,
            ('r' | '~', letter) => {
                let end = (0..count).fold(at, |end, _| text.next(end).min(line.end));
                let swap = |c: char| match letter {
                    Some(letter) => letter.to_string(),
                    None if c.is_lowercase() => c.to_uppercase().collect(),
                    None => c.to_lowercase().collect(),
                };
                draft.replace(at..end, &copy[at..end].chars().map(swap).collect::<String>());
                if letter.is_some() && end > at {
                    draft.move_to(Text(draft.text()).previous(draft.before_cursor().len()));
                }
            }
            ('J', _) if line.end < copy.len() => {
                draft.replace(line.end..text.first_word(line.end + 1), " ");
                draft.move_to(line.end);
            }
            ('u', _) => {
                (0..count).for_each(|_| draft.undo());
                return Outcome::Moved;
            }
            ('.', _) => {
                (0..count).for_each(|_| self.repeat(draft));
                return Outcome::Moved;
            }
            _ if needs_more(keys) => return Outcome::Incomplete,
            _ => {
                draft.move_to(self.travel(text, at, count, keys).map_or(at, |(to, _)| to));
                return Outcome::Moved;
            }
        }
        Outcome::Changed
    }

    fn insert_at(&mut self, at: usize, draft: &mut Draft) {
        draft.move_to(at);
        draft.mark_undo();
        self.is_normal = false;
    }

    fn repeat(&mut self, draft: &mut Draft) {
        let (keys, typed) = self.last_change.clone();
        self.run(&keys, draft);
        if !self.is_normal {
            for key in typed {
                draft.press(key);
            }
        }
        self.escape(draft);
        self.settle(draft);
    }

    /// Goes as far as it can, up to `count` steps.
    fn travel(
        &mut self,
        text: Text,
        at: usize,
        count: usize,
        keys: &str,
    ) -> Option<(usize, Reach)> {
        let mut letters = keys.chars();
        let (key, argument) = match (letters.next()?, self.last_find) {
            (';', Some((key, letter))) => (key, Some(letter)),
            // The other case searches the other way.
            (',', Some((key, letter))) => (char::from(key as u8 ^ 0x20), Some(letter)),
            (key, _) => (key, letters.next()),
        };
        if keys.starts_with(['f', 'F', 't', 'T']) {
            self.last_find = argument.map(|letter| (key, letter));
        }
        let first = text.step(at, key, argument);
        std::iter::successors(first, |(at, _)| text.step(*at, key, argument)).take(count).last()
    }

    fn operate(&mut self, operator: char, count: usize, rest: &str, draft: &mut Draft) -> Outcome {
        let (more, keys) = counted(rest);
        if keys.is_empty() || needs_more(keys) || matches!(keys, "i" | "a") {
            return Outcome::Incomplete;
        }
        let at = draft.before_cursor().len();
        let copy = draft.text().to_owned();
        let count = (count * more).min(LARGEST_COUNT);
        let covered = self.covered(Text(&copy), at, operator, count, keys);
        // On an empty line, `s` has nothing to take, and still starts to insert.
        let nothing = (operator == 'c' && keys == "l").then_some((at..at, Reach::Before));
        let Some((mut range, reach)) = covered.or(nothing) else { return Outcome::Moved };
        self.holds_lines = reach == Reach::Lines;
        self.register = copy[range.clone()].to_owned() + if self.holds_lines { "\n" } else { "" };
        if operator == 'y' {
            draft.move_to(if self.holds_lines { at } else { range.start });
            return Outcome::Moved;
        }
        let removes_lines = self.holds_lines && operator == 'd';
        if removes_lines && range.end < copy.len() {
            range.end += 1;
        } else if removes_lines {
            range.start = range.start.saturating_sub(1);
        }
        draft.replace(range.clone(), "");
        if removes_lines {
            draft.move_to(Text(draft.text()).first_word(range.start));
        }
        self.is_normal = operator == 'd';
        Outcome::Changed
    }

    fn covered(
        &mut self,
        text: Text,
        at: usize,
        operator: char,
        count: usize,
        keys: &str,
    ) -> Option<(Range<usize>, Reach)> {
        let mut letters = keys.chars();
        let (to, reach) = match (letters.next()?, letters.next()) {
            (side @ ('i' | 'a'), Some(kind)) => {
                return Some((text.object(at, side, kind)?, Reach::Before));
            }
            (key, _) if key == operator => {
                self.travel(text, at, count - 1, "j").unwrap_or((at, Reach::Lines))
            }
            // `cw` leaves the space after the word.
            (key @ ('w' | 'W'), _) if operator == 'c' && !text.is_blank(at) => {
                let end = text.previous(text.run(at, key == 'W').end);
                let further = if key == 'W' { "E" } else { "e" };
                self.travel(text, end, count - 1, further).unwrap_or((end, Reach::Through))
            }
            ('w' | 'W', _) if count == 1 => {
                (self.travel(text, at, 1, keys)?.0.min(text.line(at).end), Reach::Before)
            }
            _ => self.travel(text, at, count, keys)?,
        };
        let (start, end) = (at.min(to), at.max(to));
        let range = match reach {
            Reach::Before => start..end,
            Reach::Through => start..text.next(end),
            Reach::Lines => text.line(start).start..text.line(end).end,
        };
        Some((range, reach))
    }

    fn put(&self, key: char, count: usize, text: Text, draft: &mut Draft) {
        let at = draft.before_cursor().len();
        let line = text.line(at);
        let pasted = self.register.repeat(count);
        match (self.holds_lines, key) {
            (true, 'P') => {
                draft.replace(line.start..line.start, &pasted);
                draft.move_to(line.start);
            }
            (true, _) => {
                draft.replace(line.end..line.end, &format!("\n{}", &pasted[..pasted.len() - 1]));
                draft.move_to(line.end + 1);
            }
            (false, _) if pasted.is_empty() => {}
            (false, _) => {
                let place = if key == 'P' { at } else { text.next(at).min(line.end) };
                draft.replace(place..place, &pasted);
                draft.move_to(Text(draft.text()).previous(place + pasted.len()));
            }
        }
    }
}

/// The number in front, or 1, and the rest. A first `0` is a motion.
fn counted(keys: &str) -> (usize, &str) {
    let rest = keys.trim_start_matches(|c: char| c.is_ascii_digit());
    if keys.starts_with('0') || rest == keys {
        return (1, keys);
    }
    let number = keys[..keys.len() - rest.len()].parse().unwrap_or(LARGEST_COUNT);
    (number.min(LARGEST_COUNT), rest)
}

fn needs_more(motion: &str) -> bool {
    matches!(motion, "f" | "F" | "t" | "T" | "g")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Starts in normal mode at the text's start. `⎋` is Esc.
    fn after(text: &str, keys: &str) -> String {
        let mut vim = Vim { is_normal: true, ..Vim::default() };
        let mut draft = Draft::default();
        draft.set(text);
        draft.move_to(0);
        draft.view(80, 9);
        for letter in keys.chars() {
            let code = if letter == '⎋' { KeyCode::Esc } else { KeyCode::Char(letter) };
            if let Some(key) = vim.press(code.into(), &mut draft) {
                draft.press(key);
            }
        }
        draft.text().to_owned()
    }

    #[test]
    fn the_keys_do_what_they_do_in_vi() {
        for (text, keys, expected) in [
            ("one two three", "dw", "two three"),
            ("one two three", "wcwsix⎋", "one six three"),
            ("one two three", "2dw", "three"),
            ("one two three", "$db", "one two e"),
            ("one two three", "dw.u", "two three"),
            ("one two three", "cwa⎋w.", "a a three"),
            ("a.b c", "dW", "c"),
            ("f(a, (b), c) d", "fcci(x⎋", "f(x) d"),
            ("say \"hi there\" now", "da\"", "say  now"),
            ("one two", "ft;D", "one "),
            ("one two", "dt ", " two"),
            ("ab", "xp", "ba"),
            ("日本語", "lrx~", "日X語"),
            ("one\ntwo\nsix", "ddp", "two\none\nsix"),
            ("one\ntwo\nsix", "Gdd", "one\ntwo"),
            ("one\ntwo\nsix", "jdG", "one"),
            ("one\n  two", "JAs⎋Ia⎋", "aone twos"),
            ("one", "yyPOnew⎋", "new\none\none"),
        ] {
            assert_eq!(after(text, keys), expected, "{keys} on {text:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), cases: 2000, ..Default::default() })]
        #[test]
        fn a_motion_changes_nothing_and_no_key_panics(
            text in "(ab| |日|e\u{301}|👩‍👩‍👧|\n|\\(|\\)|\"){0,20}",
            motions in "([hjklwbeWBE0^$G;,]|2w|gg|[fFtT][ab日]){0,12}",
            keys in "[dcyxXsSDCYpPrJuiaoOAIhjklwbe0$G.~2fT\"(⎋]{0,24}",
        ) {
            prop_assert_eq!(&after(&text, &motions), &text);
            after(&text, &(motions + &keys));
        }
    }
}
