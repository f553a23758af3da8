//! The model's to-do list, as it stands above the prompt.

use super::text::{BOLD, DIM, Flow, GOOD, PLAIN, Row, span};
use crate::agent::{Todo, TodoStatus};

/// At most `most` items, from just before the first that is not done.
pub fn rows(items: &[Todo], most: usize) -> Vec<Row> {
    if items.is_empty() {
        return Vec::new();
    }
    let is_done = |item: &Todo| item.status == TodoStatus::Completed;
    let done = items.iter().filter(|item| is_done(item)).count();
    let first_open = items.iter().position(|item| !is_done(item)).unwrap_or(items.len());
    let start = first_open.saturating_sub(usize::from(most > 1));
    let start = start.min(items.len().saturating_sub(most));
    let shown = items.iter().skip(start).take(most).map(|item| {
        let (mark, text) = match item.status {
            TodoStatus::Pending => (DIM, PLAIN),
            TodoStatus::InProgress => (BOLD, BOLD),
            TodoStatus::Completed => (GOOD, DIM),
        };
        let lead = span(format!("  {} ", item.status.mark()), mark);
        Row::new(Flow::Clipped, vec![lead, span(&item.text, text)])
    });
    let heading = Row::words(format!("To do: {done} of {} done", items.len()), DIM);
    [heading].into_iter().chain(shown).collect()
}
