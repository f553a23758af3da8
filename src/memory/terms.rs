//! The words by which a memory is found and compared.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::index::words::{self, Term};

const MOST_WORDS: usize = 20_000;
const FILLER: &str = "a about an and are as at be by did do does for from how i in is it of on or \
    our that the this to was we what when where which who why with al como con cual de del el en \
    es la las lo los para por que se un una y";
const NEGATIONS: &[&str] = &["no", "not", "never", "t", "nunca", "sin", "without"];

/// The distinct terms of a text: stemmed words, parts of identifiers, and for scripts without
/// spaces each pair of neighbouring characters.
pub fn terms(text: &str) -> BTreeSet<Term> {
    let text = without_accents(text);
    let mut terms = BTreeSet::new();
    let mut previous = "";
    for word in meaningful(&text) {
        let is_character = word.starts_with(|c| c >= '\u{2e80}');
        if is_character && !previous.is_empty() {
            terms.insert(words::whole(&format!("{previous}{word}")));
        }
        // A lone kana says too little; a lone ideograph can be a word.
        if !word.starts_with(|c| ('\u{3040}'..='\u{30ff}').contains(&c)) {
            terms.insert(words::whole(word));
            terms.extend(words::parts(word).filter(|part| part.len() > 1).map(words::whole));
        }
        previous = if is_character { word } else { "" };
    }
    terms
}

/// Changes whenever [`terms`] does, so that stored terms can be rebuilt.
pub fn version() -> i64 {
    let sample = terms("The HTTPServer_2 retries parsing configuración 設定ファイル of user_ids");
    sample.into_iter().fold(0, |state, term| words::mix(state, term.into())) as i64
}

/// From 0 to 1. Word order counts, and texts that differ in a number or a negation are never
/// alike, since that is how a decision gets reversed.
pub fn similarity(a: &str, b: &str) -> f32 {
    let (a, b) = (without_accents(a).to_lowercase(), without_accents(b).to_lowercase());
    let decisive = |text: &str| -> Vec<String> {
        let all = text.split(|c: char| !c.is_alphanumeric());
        let is_decisive = |word: &&str| NEGATIONS.contains(word) || word.contains(char::is_numeric);
        all.filter(is_decisive).map(str::to_owned).collect()
    };
    let sequence = |text: &str| -> Vec<Term> { meaningful(text).map(words::whole).collect() };
    let (first, second) = (sequence(&a), sequence(&b));
    if a.trim() == b.trim() {
        return 1.0;
    }
    let diff = similar::capture_diff_slices(similar::Algorithm::Patience, &first, &second);
    let ratio = similar::diff_ratio(&diff, first.len(), second.len());
    if first.is_empty() || decisive(&a) != decisive(&b) { ratio.min(0.8) } else { ratio }
}

fn meaningful(text: &str) -> impl Iterator<Item = &str> {
    static SKIPPED: LazyLock<BTreeSet<&str>> = LazyLock::new(|| FILLER.split(' ').collect());
    words::words(text).take(MOST_WORDS).filter(|word| !SKIPPED.contains(&*word.to_lowercase()))
}

pub fn without_accents(text: &str) -> String {
    const ACCENTED: &str = "áàâäãéèêëíìîïóòôöõúùûüçÁÉÍÓÚ";
    const PLAIN: &str = "aaaaaeeeeiiiiooooouuuucAEIOU";
    let plain = |c: char| match c.is_ascii() {
        true => c,
        false => {
            ACCENTED.chars().zip(PLAIN.chars()).find(|pair| pair.0 == c).map_or(c, |pair| pair.1)
        }
    };
    text.chars().map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::DUPLICATE;

    #[test]
    fn rewordings_are_duplicates_and_reversals_are_not() {
        let same = |a: &str, b: &str| similarity(a, b) >= DUPLICATE;
        assert!(same("We use tabs in the Makefiles.", "use tabs in makefile"));
        assert!(!same("Prefer Postgres over MySQL", "Prefer MySQL over Postgres"));
        let long =
            "Payment webhooks queue behind one worker because the bank rejects parallel calls";
        assert!(!same(&format!("{long}; retry 3 times"), &format!("{long}; retry 5 times")));
        assert!(!same(&format!("{long}; retry them"), &format!("{long}; never retry them")));
    }

    #[test]
    fn other_scripts_and_spellings_share_terms() {
        assert!(terms("configuracion").is_subset(&terms("La configuración vive aquí")));
        assert!(terms("認証").is_subset(&terms("ユーザー認証はトークンで行う")));
        assert!(terms("retry").is_subset(&terms("maxRetries")));
    }
}
