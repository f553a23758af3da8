//! Carries an edit's indentation over to the file's, when one rule explains every line.

use std::collections::BTreeSet;

/// Wider than any alignment, so that between two tabbed texts spaces stay spaces.
const TAB_TO_TAB: usize = 1 << 10;
const TAB_WIDTHS: [usize; 4] = [4, 2, 8, 3];

/// How a text is indented.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// `None` when no line is indented.
    tabs: Option<bool>,
    /// The spaces in one level, when that shows.
    step: Option<usize>,
}

impl Style {
    pub fn of<'a>(indents: impl Iterator<Item = &'a str>) -> Self {
        let (mut tabbed, mut spaced, mut widths) = (0, 0, BTreeSet::new());
        for indent in indents {
            if indent.starts_with('\t') {
                tabbed += 1;
            } else if indent.len() != 1 {
                // One space is the margin of a block comment, not a level.
                spaced += usize::from(!indent.is_empty());
                widths.insert(indent.len());
            }
        }
        let steps = widths.iter().zip(widths.iter().skip(1)).map(|(a, b)| b - a);
        Self {
            tabs: (tabbed + spaced > 0).then_some(tabbed > spaced),
            step: steps.filter(|step| (2..=4).contains(step)).min(),
        }
    }
}

/// Indents as the edit wrote them, each with the indent of the line that it matched.
pub(super) type Pairs<'a> = [(&'a str, &'a str)];

pub(super) struct Shift {
    tab_width: usize,
    pub columns: isize,
    tabs: bool,
}

impl Shift {
    pub fn explaining(pairs: &Pairs, edit: Style, file: Style) -> Option<Self> {
        let block = Style::of(pairs.iter().map(|(_, found)| *found));
        let tabs = block.tabs.or(file.tabs).or(edit.tabs).unwrap_or(false);
        let with_width = |tab_width: usize| {
            let mut gaps = pairs.iter().map(|(a, b)| width(b, tab_width) - width(a, tab_width));
            let columns = gaps.next()?;
            gaps.all(|gap| gap == columns).then_some(Self { tab_width, columns, tabs })
        };
        let likeliest = match (tabs, edit.tabs) {
            (true, Some(false)) => edit.step,
            (true, _) => Some(TAB_TO_TAB),
            (false, _) => block.step.or(file.step),
        };
        let usual = || TAB_WIDTHS.into_iter().filter_map(with_width);
        likeliest.and_then(with_width).or_else(|| usual().min_by_key(|shift| shift.columns != 0))
    }

    /// `None` when the line would start left of the margin.
    pub fn apply(&self, indent: &str, pairs: &Pairs) -> Option<String> {
        if let Some((_, found)) = pairs.iter().find(|(written, _)| *written == indent) {
            return Some((*found).to_owned());
        }
        let columns = usize::try_from(width(indent, self.tab_width) + self.columns).ok()?;
        let tabs = if self.tabs { columns / self.tab_width } else { 0 };
        Some("\t".repeat(tabs) + &" ".repeat(columns - tabs * self.tab_width))
    }
}

fn width(indent: &str, tab_width: usize) -> isize {
    indent.chars().map(|c| if c == '\t' { tab_width } else { 1 }).sum::<usize>() as isize
}
