//! Markdown tables. One that is too wide keeps its columns, and its cells wrap.

use ratatui::style::Style;

use super::text::{BOLD, DIM, Flow, PLAIN, Row, Spans, span, spans_width};

const GAP: usize = 2;
/// Narrower than this, a column is harder to read than `heading: value` pairs.
const NARROWEST: usize = 6;

/// A row for each row of cells, whatever the width.
pub fn rows(cells: &[Vec<Spans>], width: usize) -> Vec<Row> {
    let Some(headings) = cells.first() else { return Vec::new() };
    let widest = |column: usize| {
        cells.iter().filter_map(|row| row.get(column)).map(|it| spans_width(it)).max().unwrap_or(0)
    };
    let wanted: Vec<usize> = (0..headings.len()).map(widest).collect();
    let gaps = GAP * wanted.len().saturating_sub(1);
    let widths = share(&wanted, width.saturating_sub(gaps));
    let Some(widths) = widths else {
        return cells
            .iter()
            .enumerate()
            .map(|(number, row)| as_pairs(row, headings, number))
            .collect();
    };
    let style = |number: usize| if number == 0 { BOLD } else { PLAIN };
    let rows = cells.iter().enumerate();
    let mut rows: Vec<_> =
        rows.map(|(number, row)| in_columns(row, &widths, style(number))).collect();
    // Where many cells wrap, only a rule shows where a row ends.
    if rows.iter().filter(|lines| lines.len() > 1).count() * 4 > rows.len() {
        let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
        for lines in rows.iter_mut().rev().skip(1) {
            lines.push(vec![span(rules.join(&" ".repeat(GAP)), DIM)]);
        }
    }
    rows.into_iter().map(|lines| Row::stacked(Flow::Table, lines)).collect()
}

/// Narrow columns get what they want, and the wide ones share the rest evenly.
fn share(wanted: &[usize], mut room: usize) -> Option<Vec<usize>> {
    let mut order: Vec<usize> = (0..wanted.len()).collect();
    order.sort_by_key(|column| wanted[*column]);
    let mut widths = wanted.to_vec();
    for (done, column) in order.into_iter().enumerate() {
        widths[column] = wanted[column].min(room / (wanted.len() - done));
        room -= widths[column];
    }
    widths.iter().zip(wanted).all(|(got, wanted)| *got >= NARROWEST.min(*wanted)).then_some(widths)
}

fn in_columns(row: &[Spans], widths: &[usize], style: Style) -> Vec<Spans> {
    let wrap =
        |(cell, width): (&Spans, &usize)| Row::new(Flow::Words, styled(cell, style)).fit(*width);
    let cells: Vec<_> = row.iter().zip(widths).map(wrap).collect();
    let line = |number: usize| {
        let mut spans = Spans::new();
        let mut start = 0;
        for (cell, width) in cells.iter().zip(widths) {
            if let Some(piece) = cell.get(number) {
                spans.push(span(" ".repeat(start - spans_width(&spans).min(start)), PLAIN));
                spans.extend(piece.spans.iter().cloned());
            }
            start += width + GAP;
        }
        spans
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(1)).map(line).collect()
}

fn as_pairs(row: &[Spans], headings: &[Spans], number: usize) -> Row {
    let mut spans = Spans::new();
    for (cell, heading) in row.iter().zip(headings) {
        spans.extend((!spans.is_empty()).then(|| span(" · ", DIM)));
        if number > 0 {
            spans.extend(styled(heading, DIM).into_iter().chain([span(": ", DIM)]));
        }
        spans.extend(styled(cell, if number == 0 { BOLD } else { PLAIN }));
    }
    Row::new(Flow::Table, spans)
}

fn styled(cell: &Spans, style: Style) -> Spans {
    cell.iter().map(|span| span.clone().patch_style(style)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::text::fit;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn a_table_fits_any_width_and_loses_nothing(
            texts in prop::collection::vec(["(x|xxxx| |日){0,20}", "(x| ){0,40}", "x{0,3}"], 1..4),
            width in 2..70usize,
        ) {
            let cell = |text: &String| vec![span(text, PLAIN)];
            let cells: Vec<Vec<Spans>> = texts.iter().map(|row| row.iter().map(cell).collect()).collect();
            let set = rows(&cells, width);
            let lines = fit(&set, width);
            let shown: usize = lines.iter().map(|line| line.to_string().matches('x').count()).sum();
            prop_assert_eq!(set.len(), cells.len());
            prop_assert!(shown >= texts.concat().concat().matches('x').count());
            prop_assert!(lines.iter().all(|line| spans_width(&line.spans) <= width));
        }
    }
}
