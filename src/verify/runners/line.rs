//! Takes a test command apart, far enough to tell which runner it ends with and to add flags.

use std::path::{Component, Path, PathBuf};

use super::Runner;

#[derive(Clone, Debug)]
pub struct Line {
    /// Where a leading `cd` goes, from the project's root.
    pub folder: PathBuf,
    /// The runner that the last command starts, if flags can be added to that command.
    pub runner: Runner,
    /// All before the last command, or all of a line that is not understood.
    head: String,
    /// The last command, each word with its quotes.
    words: Vec<String>,
    /// Where in `words` the runner's own arguments start.
    arguments: usize,
    /// Whether nothing but a `cd` comes before the last command.
    is_alone: bool,
}

/// The words that start each runner. The first may be a path.
const STARTS: &[(&str, Runner)] = &[
    ("bun test", Runner::Bun),
    ("cargo test", Runner::Cargo),
    ("cargo nextest run", Runner::Nextest),
    ("ctest", Runner::Ctest),
    ("deno test", Runner::Deno),
    ("dotnet test", Runner::Dotnet),
    ("go test", Runner::Go),
    ("gradle", Runner::Gradle),
    ("gradlew", Runner::Gradle),
    ("mvn", Runner::Maven),
    ("mvnw", Runner::Maven),
    ("pest", Runner::Phpunit),
    ("phpunit", Runner::Phpunit),
    ("pytest", Runner::Pytest),
    ("py.test", Runner::Pytest),
    ("rspec", Runner::Rspec),
    ("unittest", Runner::Unittest),
    ("manage.py test", Runner::Unittest),
];
/// Words that may stand before a runner and pass its flags on. In `make pytest`, none does.
const LAUNCHERS: &str =
    "env time nice timeout exec uv poetry pdm pipenv run bundle coverage php py xvfb-run sh bash";

impl Line {
    pub fn parse(text: &str) -> Self {
        let commands = commands(text);
        let folder = commands.first().and_then(|first| folder_entered(&first.words));
        let folder = folder.filter(|_| commands.len() > 1);
        let is_alone = commands.len() == 1 + usize::from(folder.is_some());
        let last = commands.into_iter().next_back().filter(|last| last.is_simple);
        let (start, words) = last.map_or((text.len(), Vec::new()), |it| (it.start, it.words));
        let (runner, arguments) = runner_in(&words).unwrap_or_default();
        Self {
            folder: folder.unwrap_or_default(),
            runner,
            head: text[..start].to_owned(),
            words,
            arguments,
            is_alone,
        }
    }

    pub fn text(&self) -> String {
        self.head.clone() + &self.words.join(" ")
    }

    /// True for `make test`, `npm test` and `lint && pytest`. CTest follows its own build.
    pub fn may_hide_a_runner(&self) -> bool {
        self.runner == Runner::Unknown || !self.is_alone && self.runner != Runner::Ctest
    }

    pub fn arguments(&self) -> &[String] {
        &self.words[self.arguments..]
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|own| program(own) == word)
    }

    /// Whether an argument starts with one of `flags`.
    pub fn has_flag(&self, flags: &[&str]) -> bool {
        self.arguments().iter().any(|word| flags.iter().any(|flag| word.starts_with(flag)))
    }

    pub fn remove(&mut self, unwanted: &[&str]) {
        let arguments = self.words.split_off(self.arguments);
        self.words.extend(arguments.into_iter().filter(|word| !unwanted.contains(&word.as_str())));
    }

    /// Puts shell text before the runner's own arguments.
    pub fn prepend(&mut self, flags: &str) {
        self.words.insert(self.arguments, flags.to_owned());
    }

    /// Puts shell text after the runner's own flags, which it then overrides.
    pub fn add(&mut self, flags: &str) {
        let end = self.arguments().iter().position(|word| word == "--");
        let end = end.map_or(self.words.len(), |at| self.arguments + at);
        self.words.insert(end, flags.to_owned());
    }

    /// Puts shell text at the very end.
    pub fn append(&mut self, words: &str) {
        self.words.push(words.to_owned());
    }
}

/// What stands between two `&&`.
struct Command {
    start: usize,
    words: Vec<String>,
    /// No pipe, list, redirection, comment or substitution.
    is_simple: bool,
}

fn commands(text: &str) -> Vec<Command> {
    let begin = |start| Command { start, words: Vec::new(), is_simple: true };
    let mut all = Vec::new();
    let mut command = begin(0);
    let mut word = String::new();
    let mut open_quote = None;
    let mut letters = text.char_indices().peekable();
    while let Some((at, letter)) = letters.next() {
        let is_joint =
            letter == '&' && open_quote.is_none() && letters.next_if(|it| it.1 == '&').is_some();
        if is_joint || open_quote.is_none() && matches!(letter, ' ' | '\t') {
            command.words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
            if is_joint {
                all.push(std::mem::replace(&mut command, begin(at + 2)));
            }
            continue;
        }
        word.push(letter);
        match (letter, open_quote) {
            (_, Some(quote)) if letter == quote => open_quote = None,
            ('\\', None | Some('"')) => word.extend(letters.next().map(|it| it.1)),
            ('\'' | '"', None) => open_quote = Some(letter),
            ('`' | '(', Some('"')) => command.is_simple &= letter == '(' && !word.ends_with("$("),
            (_, None) if ";|&<>#(){}`\n".contains(letter) => command.is_simple = false,
            _ => {}
        }
    }
    command.is_simple &= open_quote.is_none();
    command.words.extend((!word.is_empty()).then_some(word));
    all.push(command);
    all
}

fn folder_entered(words: &[String]) -> Option<PathBuf> {
    let [program, folder] = words else { return None };
    let folder = shlex::split(folder).filter(|_| program == "cd")?.pop()?;
    let parts = Path::new(&folder).components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

fn program(word: &str) -> &str {
    let name = word.trim_matches(['\'', '"']).rsplit('/').next().unwrap_or(word);
    name.strip_suffix(".exe").unwrap_or(name)
}

fn runner_in(words: &[String]) -> Option<(Runner, usize)> {
    for at in 0..words.len() {
        let name = program(&words[at]);
        // As in `cargo +nightly test`.
        let next = at + 1 + usize::from(words.get(at + 1).is_some_and(|it| it.starts_with('+')));
        for (start, runner) in STARTS {
            let mut expected = start.split(' ');
            if expected.next() == Some(name) {
                let rest: Vec<&str> = expected.collect();
                if words.get(next..next + rest.len()).is_some_and(|found| found == rest) {
                    return Some((*runner, next + rest.len()));
                }
            }
        }
        let passes_flags_on = LAUNCHERS.split(' ').any(|launcher| launcher == name)
            || name.starts_with("python")
            || words[at].contains('=')
            || at > 0 && name.starts_with(|first: char| first == '-' || first.is_ascii_digit());
        if !passes_flags_on || name == "-c" {
            break;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_is_known_only_where_flags_would_reach_it() {
        for (text, runner) in [
            ("cd 'a b' && .venv/bin/python -m pytest -k 'a && b'", Runner::Pytest),
            ("CI=1 uv run --frozen pytest", Runner::Pytest),
            ("python3 manage.py test", Runner::Unittest),
            ("cargo +nightly test -- --nocapture", Runner::Cargo),
            ("go vet ./... && go test -run '^(A|B)$' ./...", Runner::Go),
            ("./../gradlew test", Runner::Gradle),
            ("bundle exec rspec", Runner::Rspec),
            ("make pytest", Runner::Unknown),
            ("sh -c 'pytest'", Runner::Unknown),
            ("bash -c pytest", Runner::Unknown),
            ("pytest | tee log", Runner::Unknown),
            ("pytest # all", Runner::Unknown),
            ("(cd a && pytest)", Runner::Unknown),
            ("cargo build", Runner::Unknown),
        ] {
            assert_eq!(Line::parse(text).runner, runner, "{text}");
        }
    }

    #[test]
    fn flags_go_before_a_separator_and_the_rest_keeps_its_spelling() {
        let mut line = Line::parse("cd ./'a b' && cargo test -q t/*.rs -- \"$X\"");
        line.remove(&["-q"]);
        line.add("--more");
        assert_eq!(line.text(), "cd ./'a b' &&cargo test t/*.rs --more -- \"$X\"");
        assert_eq!(line.folder, Path::new("a b"));
        assert!(!line.may_hide_a_runner());
    }
}
