//! Shortens a sentence to a commit's subject.

/// A new thought starts at these.
const CONJUNCTIONS: &str = "and but or so then because since when whenever while which where if \
    unless until although instead without";
/// These add a detail to a thought that could stand without it.
const PREPOSITIONS: &str =
    "after as at before by during for from in into on over that to under using via with";
/// These, like the two kinds above, call for more words.
const OPENERS: &str = "a an the its their our my your this these those each every all any some no \
    not of than is are was were be been has have had does do should must can cannot will would \
    also only it they we you i";

/// At most `longest` characters of `text`'s first line, ending where a thought does.
pub fn subject(text: &str, longest: usize) -> &str {
    let line = text.lines().next().unwrap_or_default().trim();
    let Some((limit, _)) = line.char_indices().nth(longest) else { return line };
    let gaps = line.match_indices(' ').map(|(at, _)| at).take_while(|at| *at <= limit);
    let ranked = gaps.filter_map(|at| Some((rank(&line[..at], &line[at..], limit)?, at)));
    let last_gap = || line[..limit].rfind(' ').filter(|at| *at > limit / 2);
    let end = ranked.max().map(|(_, at)| at).or_else(last_gap).unwrap_or(limit);
    line[..end].trim_end_matches([' ', ',', ';', ':', '.', '-', '–', '—'])
}

/// How good an end lies between the two. `None` in the middle of a thought, or too early.
fn rank(kept: &str, rest: &str, limit: usize) -> Option<u8> {
    let last = kept.split_whitespace().next_back()?;
    let next = rest.split_whitespace().next()?;
    let count = |mark: char| kept.matches(mark).count();
    let is_enclosed = count('(') > count(')') || count('`') % 2 == 1 || count('"') % 2 == 1;
    let dangles = [CONJUNCTIONS, PREPOSITIONS, OPENERS].iter().any(|list| is_among(last, list));
    if is_enclosed || dangles || kept.len() < limit / 3 {
        return None;
    }
    let is_abbreviation = matches!(last, "e.g." | "i.e." | "vs.");
    Some(match last.chars().next_back()? {
        _ if is_abbreviation => return None,
        '.' | '?' | '!' | ';' => 3,
        ',' | ':' => 2,
        _ if is_among(next, CONJUNCTIONS) || next.starts_with(['(', '–', '—']) => 2,
        _ => u8::from(is_among(next, PREPOSITIONS)),
    })
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_subject_ends_where_a_thought_does() {
        for (kept, rest) in [
            ("Fix the total", ""),
            ("Fix the total of a discounted cart", " so that it is never below zero"),
            ("Make the parser accept tabs", ". It should also keep all of the comments"),
            ("Move the retry logic of the client", " into a module of its own"),
            ("Rename the helper everywhere", " (tests and the old docs included)"),
            ("Stop calling the deprecated", " `load all of the things at once` hook"),
        ] {
            assert_eq!(subject(&format!("{kept}{rest}"), 48), kept);
        }
        assert_eq!(subject(&"漢".repeat(60), 48).chars().count(), 48);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn a_subject_is_a_start_that_fits(text in "x(word|é|漢| |and|the|,|\\(|`){0,40}", longest in 0..40usize) {
            let subject = subject(&text, longest);
            prop_assert!(text.starts_with(subject) && subject.chars().count() <= longest);
        }
    }
}
