//! Reads a dev server's output: where it listens, and whether it complains.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The pages on this machine that the output names, in order.
pub fn addresses(output: &str) -> Vec<Url> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(https?)://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d+)(/[\w/.~-]*)?")
    });
    static TOOLING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)debug|devtools|inspector|vm service|proxy"));
    let lines = output.lines().filter(|line| !TOOLING.is_match(line));
    let url = |found: regex::Captures| {
        let path = found.get(3).map_or("", |path| path.as_str().trim_end_matches('.'));
        Url::parse(&format!("{}://localhost:{}{path}", &found[1], &found[2])).ok()
    };
    lines.flat_map(|line| ADDRESS.captures_iter(line)).filter_map(url).collect()
}

/// The lines that report an error.
pub fn errors(output: &str) -> Vec<&str> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\bERROR\b|\bFATAL\b|EXCEPTION CAUGHT|^Traceback |^panic: |panicked at ",
            r"|(Error|Exception)( \[\w+\])?: |\berror( TS\d+|\[\w+\])?: |^\W*[Ee]rror\b",
            r"|(?i:failed to compile|compilation failed|build failed|unhandled exception)",
        ))
    });
    // The browser asks for an icon by itself.
    static HARMLESS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"favicon\.ico|Warning: |(?i:error): (0|none|null|false)\b"));
    let mut found: Vec<&str> = Vec::new();
    for line in output.lines().filter(|line| ERROR.is_match(line) && !HARMLESS.is_match(line)) {
        found.extend((found.len() < 20 && !found.contains(&line.trim())).then_some(line.trim()));
    }
    found
}
