//! Shell code that lets usual commands work inside a sandbox. It is on the line's own first line,
//! so that the shell's messages name the right one.

use std::path::Path;

use super::direct::quote;

/// `git mv` and `git rm` change files and the index. They get a copy of the index to change. It is
/// a program on PATH, so that `xargs` and `find` reach it too. An untracked file counts as staged,
/// since it may be one that an earlier `git mv` made. To compare LFS files, git-lfs needs a folder
/// that it can write.
const GIT: &str = r#"while :; do case "$1" in -C) cd "$2" || exit 128; shift 2 ;; --no-pager) shift ;; *) break ;; esac; done;
    case "$1" in mv | rm) ;; status | diff) command -v git-lfs >/dev/null &&
    set -- -c 'filter.lfs.process=git-lfs filter-process' -c "lfs.storage=${TMPDIR:-/tmp}/lfs" "$@"; exec "$GIT_ITSELF" "$@" ;;
    *) exec "$GIT_ITSELF" "$@" ;; esac;
    own=$(mktemp -d "${TMPDIR:-/tmp}/git.XXXXXX") || exit; trap 'rm -rf "$own"' EXIT;
    index=$("$GIT_ITSELF" rev-parse --git-path index) && objects=$(cd "$("$GIT_ITSELF" rev-parse --git-path objects)" && pwd) || exit;
    [ ! -e "$index" ] || cp -p "$index" "$own/index";
    export GIT_INDEX_FILE="$own/index" GIT_OBJECT_DIRECTORY="$own" GIT_ALTERNATE_OBJECT_DIRECTORIES="$objects";
    verb=$1; shift; force=;
    for word; do if [ -e "$word" ] && ! "$GIT_ITSELF" ls-files --error-unmatch -- "$word" >/dev/null 2>&1; then
    "$GIT_ITSELF" -c core.splitIndex=false add -N -- "$word" 2>/dev/null && [ "$verb" = rm ] && force=-f; fi; done;
    "$GIT_ITSELF" -c core.splitIndex=false "$verb" $force "$@" && echo "(the files are changed; nothing was staged)" >&2"#;
/// These need the real index, so their line is sent to the host whole, with nothing done yet.
const STAGING: [&str; 3] = ["add", "commit", "stash"];

/// SwiftPM starts a sandbox of its own, which Seatbelt does not allow inside ours.
const SWIFT: &str = r#"swift() { case "$1" in build | test | run | package) verb=$1; shift; command swift "$verb" --disable-sandbox "$@" ;; *) command swift "$@" ;; esac; }; "#;

pub fn for_git(line: &str, root: &Path) -> String {
    let words = words(line);
    let after_git = words.iter().enumerate().filter(|(_, word)| **word == "git");
    let verbs: Vec<&str> = after_git.filter_map(|(at, _)| verb(&words[at + 1..])).collect();
    let stages = words.contains(&"--cached") || verbs.iter().any(|verb| STAGING.contains(verb));
    let is_helped = |verb: &&str| match *verb {
        "mv" | "rm" => true,
        "status" | "diff" => root.join(".git/lfs").is_dir(),
        _ => false,
    };
    if stages || !verbs.iter().any(is_helped) {
        return line.into();
    }
    let program = quote(&GIT.replace('\n', ""));
    format!(
        r#"GIT_ITSELF=$(command -v git) && git_place=$(mktemp -d "${{TMPDIR:-/tmp}}/git.XXXXXX") && printf '#!/bin/sh\n%s\n' {program} > "$git_place/git" && chmod +x "$git_place/git" && export GIT_ITSELF PATH="$git_place:$PATH"; {line}"#
    )
}

fn verb<'a>(arguments: &[&'a str]) -> Option<&'a str> {
    match arguments {
        ["-C", _, rest @ ..] | ["--no-pager", rest @ ..] => verb(rest),
        _ => arguments.first().copied(),
    }
}

pub fn for_swift(line: &str) -> String {
    if words(line).contains(&"swift") { format!("{SWIFT}{line}") } else { line.into() }
}

fn words(line: &str) -> Vec<&str> {
    let is_between = |letter: char| letter.is_whitespace() || ";&|()".contains(letter);
    line.split(is_between).filter(|word| !word.is_empty()).collect()
}
