//! The names that editors, file managers and people give to a copy of a file.

/// They end a name or its stem. Some are file managers' words for "copy" in other languages.
const WORDS: &str = "backup bak bck bkp copy old orig original prev previous rej save saved swn swo \
    swp temp tmp un new mine theirs base local remote dpkg rpmsave rpmnew rpmorig pacsave pacnew \
    gz kopie kopia copie copia cópia копия コピー 副本";
const FIRST_MARKS: &str = "#|.#|._|~$|copy of |old_|old-|old.|backup_|backup-|backup.|bak_|bak.";
/// JetBrains' and Syncthing's, and a remark in brackets. All that follows them is dropped.
const REMARKS: [&str; 3] = ["___jb_", ".sync-conflict-", " ("];
const SEPARATORS: [char; 6] = ['.', '-', '_', ' ', '(', '~'];
const MOST_MARKS: usize = 5;

/// The names of which this one may be a copy, in lower case. For most names there is none.
pub(super) fn originals(name: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let mut name = name.to_ascii_lowercase();
    // Notepad adds an ending of its own.
    found.extend(name.strip_suffix(".txt").filter(|it| it.contains('.')).map(String::from));
    for _ in 0..MOST_MARKS {
        let in_the_stem = || {
            let (stem, ending) = name.rsplit_once('.')?;
            Some(format!("{}.{ending}", without_last_mark(stem)?))
        };
        let at_an_end = without_first_mark(&name).or_else(|| without_last_mark(&name));
        let Some(shorter) = at_an_end.map(String::from).or_else(in_the_stem) else { break };
        // Vim hides its files behind a dot.
        found.extend(shorter.strip_prefix('.').filter(|it| it.len() > 1).map(String::from));
        found.push(shorter.clone());
        name = shorter;
    }
    found
}

fn without_first_mark(name: &str) -> Option<&str> {
    FIRST_MARKS.split('|').find_map(|mark| name.strip_prefix(mark)).filter(|rest| !rest.is_empty())
}

fn without_last_mark(name: &str) -> Option<&str> {
    let is_mark = |letter: char| letter.is_ascii_digit() || "~#)".contains(letter);
    let last_word = name.rsplit(SEPARATORS).next().filter(|word| word.len() < name.len());
    let word = last_word.filter(|word| WORDS.split(' ').any(|known| known == *word));
    let rest = Some(name.trim_end_matches(is_mark)).filter(|rest| rest.len() < name.len());
    // An ending after the remark belongs to the original, so then only the stem is cut.
    let before_remark = |start: &&str| {
        let (rest, remark) = name.split_once(start)?;
        (!remark.contains('.')).then_some(rest)
    };
    let rest = REMARKS.iter().find_map(before_remark).or(rest);
    let rest = rest.or_else(|| name.strip_suffix(word?))?;
    Some(rest.trim_end_matches(SEPARATORS)).filter(|rest| !rest.is_empty())
}
