//! Takes the quotes off one shell word.

use super::Reason;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    /// The word as a pattern, its quoted characters escaped, when the shell would expand it.
    pub glob: Option<String>,
}

const GLOB_CHARACTERS: [char; 3] = ['*', '?', '['];

impl Word {
    /// Fails when the word's value is known only once the shell runs.
    pub fn unquote(source: &str) -> Result<Self, Reason> {
        let dynamic = || Err(format!("`{source}` is expanded by the shell"));
        let mut letters: Vec<(char, bool)> = Vec::new();
        let mut quote = None;
        let mut rest = source.chars().peekable();
        while let Some(letter) = rest.next() {
            match (quote, letter) {
                (Some(open), _) if open == letter => quote = None,
                (Some('\''), _) => letters.push((letter, true)),
                (None, '\'' | '"') => quote = Some(letter),
                (_, '\\') => match rest.next() {
                    None => return dynamic(),
                    Some('\n') => {}
                    Some(next) if quote.is_none() || "$`\"\\".contains(next) => {
                        letters.push((next, true));
                    }
                    Some(next) => letters.extend([('\\', true), (next, true)]),
                },
                // A dollar that nothing can follow, as at the end of a regular expression, is text.
                (Some(_), '$') if rest.peek().is_some_and(|next| "\"|)/ \\".contains(*next)) => {
                    if rest.clone().take(2).eq("\\\n".chars()) {
                        return dynamic();
                    }
                    letters.push((letter, true));
                }
                (None, '$') if rest.peek().is_none() => letters.push((letter, true)),
                (_, '$' | '`') => return dynamic(),
                (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')') => {
                    return dynamic();
                }
                _ => letters.push((letter, quote.is_some())),
            }
        }
        let bare: String =
            letters.iter().map(|&(letter, quoted)| if quoted { '_' } else { letter }).collect();
        if bare.starts_with('~') || bare.contains("=~") {
            return Err(format!("`{source}` names a home folder"));
        }
        if quote.is_some() || has_brace_list(&bare) || bare.starts_with('#') {
            return dynamic();
        }
        let text = letters.iter().map(|&(letter, _)| letter).collect();
        let is_glob = bare.contains(['*', '?']) || bare.contains('[') && bare.contains(']');
        Ok(Self { text, glob: is_glob.then(|| pattern(&letters)) })
    }
}

fn has_brace_list(bare: &str) -> bool {
    bare.split('{').skip(1).any(|after| {
        let inside = after.split('}').next().unwrap_or_default();
        inside.contains(',') || inside.contains("..")
    }) || bare.contains("},")
}

fn pattern(letters: &[(char, bool)]) -> String {
    let mut pattern = String::new();
    for &(letter, quoted) in letters {
        if "{}\\".contains(letter) || quoted && GLOB_CHARACTERS.contains(&letter) {
            pattern.push('\\');
        }
        pattern.push(letter);
    }
    pattern
}

/// Whether a file's name fits one part of a shell pattern.
pub fn fits(pattern: &str, name: &str) -> bool {
    let (pattern, name): (Vec<char>, Vec<char>) =
        (pattern.chars().collect(), name.chars().collect());
    let (mut in_pattern, mut in_name) = (0, 0);
    let mut last_star = None;
    while in_name < name.len() {
        if pattern.get(in_pattern) == Some(&'*') {
            in_pattern += 1;
            last_star = Some((in_pattern, in_name));
        } else if let Some(length) = fits_letter(&pattern[in_pattern..], name[in_name]) {
            (in_pattern, in_name) = (in_pattern + length, in_name + 1);
        } else if let Some((after_star, taken)) = last_star {
            last_star = Some((after_star, taken + 1));
            (in_pattern, in_name) = (after_star, taken + 1);
        } else {
            return false;
        }
    }
    pattern[in_pattern..].iter().all(|&letter| letter == '*')
}

/// How much of the pattern one matching letter uses up.
fn fits_letter(pattern: &[char], letter: char) -> Option<usize> {
    match pattern {
        ['?', ..] => Some(1),
        ['\\', escaped, ..] => (*escaped == letter).then_some(2),
        ['[', rest @ ..] => {
            let negated = usize::from(matches!(rest.first(), Some('!' | '^')));
            let Some(length) = rest.iter().skip(negated + 1).position(|&end| end == ']') else {
                return (letter == '[').then_some(1);
            };
            let class = &rest[negated..=negated + length];
            let in_range =
                |range: &[char]| range[1] == '-' && (range[0]..=range[2]).contains(&letter);
            let listed = class.contains(&letter) || class.windows(3).any(in_range);
            (listed == (negated == 0)).then_some(negated + length + 3)
        }
        [plain, ..] => (*plain == letter).then_some(1),
        [] => None,
    }
}
