//! A list narrowed by fuzzy matching: completions, and the pickers.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::text::Line;

use super::text::{DIM, Lines, PLAIN, STRONG, clip, span, width_of};
use crate::chat::Choice;

const MOST_MATCHES: usize = 200;
const WIDEST_LABEL: usize = 48;

#[derive(Default)]
pub struct Menu {
    matches: Vec<Choice>,
    selected: usize,
}

impl Menu {
    /// Best first. With no query, the order given.
    pub fn of<'a>(choices: impl IntoIterator<Item = &'a Choice>, query: &str) -> Self {
        let query: Vec<u8> = query.to_lowercase().bytes().filter(|it| *it != b' ').collect();
        let scored = choices.into_iter().filter_map(|it| Some((score(&it.label, &query)?, it)));
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by_key(|(score, _)| -score);
        let matches = scored.into_iter().take(MOST_MATCHES).map(|(_, it)| it.clone()).collect();
        Self { matches, selected: 0 }
    }

    pub fn chosen(&self) -> Option<&Choice> {
        self.matches.get(self.selected)
    }

    /// Whether the key moved the selection.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        let count = self.matches.len().max(1);
        let step = match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => count - 1,
            (KeyCode::Down, _) | (KeyCode::Char('n' | 'r'), true) => 1,
            _ => return false,
        };
        self.selected = (self.selected + step) % count;
        true
    }

    pub fn lines(&self, width: usize, height: usize) -> Lines {
        let top = (self.selected + 1).saturating_sub(height);
        let shown = self.matches.iter().enumerate().skip(top).take(height);
        let label_width = |choice: &Choice| width_of(&span(&choice.label, PLAIN).content);
        let column = shown.clone().map(|(_, it)| label_width(it)).max().unwrap_or(0);
        let line = |(number, choice): (usize, &Choice)| {
            let (mark, style) =
                if number == self.selected { ("› ", STRONG) } else { ("  ", PLAIN) };
            let gap = column.min(WIDEST_LABEL).saturating_sub(label_width(choice)) + 2;
            let mut spans = vec![span(format!("{mark}{}", choice.label), style)];
            if !choice.detail.is_empty() {
                spans.push(span(format!("{:gap$}{}", "", choice.detail), DIM));
            }
            clip(Line::from(spans), width)
        };
        shown.map(line).collect()
    }
}

/// `None` unless the query's letters occur in order. Runs, starts of words, a match within the
/// last part of a path and a short label all count in favour.
fn score(label: &str, query: &[u8]) -> Option<i64> {
    if query.is_empty() {
        return Some(0);
    }
    let lowered = (!label.is_ascii()).then(|| label.to_lowercase());
    let label = lowered.as_deref().unwrap_or(label).as_bytes();
    let from = |start: usize| {
        let (mut points, mut next) = (0, start);
        for wanted in query {
            let at = next + label[next..].iter().position(|it| it.eq_ignore_ascii_case(wanted))?;
            let starts_word = at == 0
                || !label[at - 1].is_ascii_alphanumeric()
                || (label[at].is_ascii_uppercase() && label[at - 1].is_ascii_lowercase());
            points += 40 * i64::from(at == next && at > start) + 30 * i64::from(starts_word);
            next = at + 1;
        }
        Some(points)
    };
    from(0)?;
    let name = label.iter().rposition(|it| *it == b'/').map_or(0, |at| at + 1);
    let starts = (0..label.len()).filter(|at| label[*at].eq_ignore_ascii_case(&query[0]));
    let best =
        starts.take(8).filter_map(|at| Some(from(at)? + 25 * i64::from(at >= name))).max()?;
    Some(best - label.len().min(100) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_name_comes_first() {
        let labels = [
            "docs/cart/notes.md",
            "src/scatter.py",
            "src/shop/cart.py",
            "Cart.addItem",
            "Überblick",
        ];
        let choices = labels.map(|label| Choice::new(label, "", ""));
        let best = |query| Menu::of(&choices, query).chosen().map(|it| it.label.clone());
        assert_eq!(best("cart.p").as_deref(), Some("src/shop/cart.py"));
        assert_eq!(best("cadi").as_deref(), Some("Cart.addItem"));
        assert_eq!(best("üb").as_deref(), Some("Überblick"));
        assert_eq!(best("zz"), None);
    }
}
