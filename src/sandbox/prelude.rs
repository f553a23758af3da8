//! Shell functions that let usual commands work inside a sandbox. Each is on the line's own first
//! line, so that the shell's messages name the right one.

/// `git mv` and `git rm` change files and the index. They get a copy of the index to change.
const GIT: &str = r#"git() ( case "$1" in mv | rm) ;; *) exec git "$@" ;; esac; "#;
const WITH_OWN_INDEX: &str = r#"own=$(mktemp -d "${TMPDIR:-/tmp}/git.XXXXXX") || exit; trap 'rm -rf "$own"' EXIT;
    index=$(command git rev-parse --git-path index) && objects=$(cd "$(command git rev-parse --git-path objects)" && pwd) || exit;
    [ ! -e "$index" ] || cp -p "$index" "$own/index";
    export GIT_INDEX_FILE="$own/index" GIT_OBJECT_DIRECTORY="$own" GIT_ALTERNATE_OBJECT_DIRECTORIES="$objects";
    if [ "$1" = mv ]; then for word; do [ ! -e "$word" ] || command git add -N -- "$word" 2>/dev/null; done; fi;
    command git "$@" && echo "(the files are changed; nothing was staged)" >&2; ); "#;
/// These need the real index, so their line is sent to the host whole, with nothing done yet.
const STAGING: [&str; 4] = ["--cached", "add", "commit", "stash"];

/// SwiftPM starts a sandbox of its own, which Seatbelt does not allow inside ours.
const SWIFT: &str = r#"swift() { case "$1" in build | test | run | package) verb=$1; shift; command swift "$verb" --disable-sandbox "$@" ;; *) command swift "$@" ;; esac; }; "#;

pub fn for_git(line: &str) -> String {
    let words = words(line);
    let moves_files = words.windows(2).any(|pair| matches!(pair, ["git", "mv" | "rm"]));
    if !moves_files || words.iter().any(|word| STAGING.contains(word)) {
        return line.into();
    }
    format!("{GIT}{}{line}", WITH_OWN_INDEX.replace('\n', ""))
}

pub fn for_swift(line: &str) -> String {
    if words(line).contains(&"swift") { format!("{SWIFT}{line}") } else { line.into() }
}

fn words(line: &str) -> Vec<&str> {
    let is_between = |letter: char| letter.is_whitespace() || ";&|()".contains(letter);
    line.split(is_between).filter(|word| !word.is_empty()).collect()
}
