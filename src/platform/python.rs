//! `python -m` and `python -c` import from the current folder first. A user's own hook or server
//! starts in every repository, whose modules would then run on the host.

/// The variable that stops this, from Python 3.11.
pub const SAFE_PATH: &str = "PYTHONSAFEPATH";

pub fn imports_from_its_folder<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    let is_python = |word: &&str| {
        let name = word.rsplit(['/', '\\']).next().unwrap_or_default();
        name.starts_with("python") || name == "py"
    };
    let after = words.skip_while(|word| !is_python(word)).skip(1);
    after.take_while(|word| word.starts_with('-')).any(|word| word == "-m" || word == "-c")
}
