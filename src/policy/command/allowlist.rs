//! The user's own list of programs that run directly, which replaces the built-in one.

use super::paths::Place;
use super::syntax::{SHELLS, WRAPPERS};
use super::{Call, Reason, danger, programs};

const METACHARACTERS: [char; 11] = ['|', '&', ';', '<', '>', '`', '$', '(', ')', '\\', '\n'];

const NEVER_DIRECT: &str = "eval exec source . dd shred truncate base64 xargs chmod chown curl \
                            wget find rm mkswap wipefs fdisk parted";

/// They load plugins, scripts or configuration from the project, or are interpreters.
const RUN_PROJECT_CODE: &str = "awk black bun bundle cargo cmake composer dart deno docker dotnet \
    eslint flake8 flutter go gradle isort java jest just make mvn mypy ninja node nox npm npx \
    perl php pip pipenv pnpm poetry pre-commit prettier pylint pytest python rake ruby swift tox \
    tsc uv uvx vitest yarn";

pub fn check_line(line: &str) -> Result<(), Reason> {
    if line.trim().contains(METACHARACTERS) {
        return Err("with an allow-list set, a line with shell metacharacters is contained".into());
    }
    danger::warning(line).map_or(Ok(()), Err)
}

pub fn judge(program: &str, arguments: &[String], place: &Place) -> Result<Call, Reason> {
    if !place.scope.allowlist.iter().any(|listed| listed == program) {
        return Err(format!("`{program}` is not on your allow-list"));
    }
    if is_never_direct(program) {
        return Err(format!("`{program}` never runs directly, even when listed"));
    }
    if let Some(judged) = programs::judge(program, arguments, false, place) {
        return judged;
    }
    let is_script = |word: &String| word.starts_with('-') && word.contains('c');
    if SHELLS.contains(&program) && arguments.iter().any(is_script) {
        return Err(format!("`{program} -c` runs another command line"));
    }
    // The program's options are unknown, so any part of a word might be a path.
    for argument in arguments {
        let attached = argument.strip_prefix('-').and_then(|letters| {
            let start = letters.find(['/', '.']).filter(|_| !letters.starts_with('-'))?;
            Some([letters.get(1..)?, &letters[start..]])
        });
        let parts = argument.split(['=', ',', '@', ' ']).chain(attached.into_iter().flatten());
        for part in parts.chain([argument.as_str()]).filter(|part| *part != "/dev/null") {
            place.check(part)?;
        }
    }
    Ok(Call::Listed(arguments.to_vec()))
}

fn is_never_direct(program: &str) -> bool {
    NEVER_DIRECT.split_whitespace().any(|name| name == program)
        || program.starts_with("mkfs")
        || WRAPPERS.contains(&program)
}

/// What the user should know about an entry of their allow-list.
pub fn allowlist_warning(program: &str) -> Option<&'static str> {
    let family = program.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    if is_never_direct(program) || program.contains('/') {
        Some("never runs directly, so listing it has no effect")
    } else if SHELLS.contains(&family)
        || RUN_PROJECT_CODE.split_whitespace().any(|name| name == family)
    {
        Some("runs the project's code on the host, outside the sandbox")
    } else {
        None
    }
}
