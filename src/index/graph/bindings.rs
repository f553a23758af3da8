//! Reads, from the text around a name, whether it is declared there and what it holds. Pure.

use crate::index::Language::{self, *};

/// Enough for any declaration, and a bound on the work in a long line.
const REACH: usize = 300;
const DECLARING: &[&str] = &["let", "var", "val", "const", "auto", "final", "mut", "local", "late"];
const MODIFIERS: &[&str] =
    &["pub", "pub(crate)", "pub(super)", "private", "public", "protected", "readonly"];
const NOT_TYPES: &[&str] = &[
    "return",
    "new",
    "else",
    "case",
    "throw",
    "await",
    "yield",
    "in",
    "is",
    "as",
    "goto",
    "delete",
    "sizeof",
    "instanceof",
    "echo",
    "out",
    "ref",
    "struct",
    "class",
    "enum",
    "extends",
    "implements",
];
/// Words in a type that say how a value is held, and not what it is.
const WRAPPERS: &[&str] = &[
    "Option",
    "Optional",
    "typing.Optional",
    "Result",
    "io::Result",
    "anyhow::Result",
    "Box",
    "Arc",
    "Rc",
    "Promise",
    "Future",
    "Task",
    "std::unique_ptr",
    "std::shared_ptr",
    "unique_ptr",
    "shared_ptr",
    "mut",
    "dyn",
    "impl",
    "const",
    "struct",
    "inout",
    "some",
    "any",
    "final",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binding<'a> {
    Typed(&'a str),
    Assigned(&'a str),
    Opaque,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Parameters,
    /// In a function, after its parameters.
    Body,
    /// In a type, or at the top of a file.
    Member,
}

/// What the name at `start..end` of `text` is bound to, if this is where it is bound.
pub(super) fn at(
    language: Language,
    text: &str,
    start: usize,
    end: usize,
    place: Place,
) -> Option<Binding<'_>> {
    let before = &text[text.ceil_char_boundary(start.saturating_sub(REACH))..start];
    let before = before.rsplit('\n').next()?.trim_end_matches('$').trim();
    let after =
        text.get(end..text.floor_char_boundary(end + REACH))?.trim_start_matches([' ', '\t']);
    let last_word = before.rsplit([' ', '\t']).next()?;
    let last_word = if MODIFIERS.contains(&last_word) {
        last_word
    } else {
        last_word.rsplit(['(', '{', ';']).next()?
    };
    let starts_item = before.is_empty()
        || before.ends_with(['(', ',', '{', ';'])
        || MODIFIERS.contains(&last_word);
    let is_declared = DECLARING.contains(&last_word);
    let value = after.strip_prefix('=').filter(|rest| !rest.starts_with(['=', '>', '~']));
    let annotation = after
        .trim_start_matches(['?', '!'])
        .strip_prefix(':')
        .filter(|rest| !rest.starts_with([':', '=']));
    let is_field = ["self.", "this.", "$this->"].iter().any(|owner| before.ends_with(owner));

    if matches!(language, Python | TypeScript | Tsx | Rust | Kotlin | Swift)
        && let Some(annotation) = annotation
        && match place {
            Place::Body => is_declared || language == Python && (before.is_empty() || is_field),
            Place::Parameters | Place::Member => starts_item || is_declared || language == Swift,
        }
    {
        return Some(Binding::Typed(annotation));
    }
    if language == Go {
        let names = after.trim_start_matches(|c: char| is_word(c) || ", ".contains(c));
        if let Some(value) = names.strip_prefix(":=") {
            return Some(if before.ends_with(',') {
                Binding::Opaque
            } else {
                Binding::Assigned(value)
            });
        }
        let is_spaced = text[end..].starts_with([' ', '\t']);
        if is_spaced
            && after.starts_with(|c: char| is_word(c) || "*[".contains(c))
            && (is_declared || place != Place::Body && starts_item)
        {
            return Some(Binding::Typed(after));
        }
    }
    if matches!(language, Java | CSharp | C | Cpp | Dart | Php)
        && !is_declared
        && (after.starts_with(['=', ';', ',', ')', ':', '{', '[', '(']) || after.starts_with("in "))
        && !after.starts_with("::")
        && let Some(written) = type_before(before)
    {
        return Some(Binding::Typed(written));
    }
    let assigns_freely = matches!(language, Python | Ruby | Php | Bash) && before.is_empty();
    if let Some(value) = value
        && (is_declared || assigns_freely || is_field || place == Place::Member && starts_item)
    {
        return Some(Binding::Assigned(value));
    }
    let is_parameter = place == Place::Parameters
        && matches!(language, Python | JavaScript | TypeScript | Tsx | Ruby | Go | Dart | Php)
        && (starts_item || matches!(language, Python | Ruby) && before.ends_with(['*', '&']))
        && after.starts_with([',', ')', '=', ':', '}', '\n', '\r'])
        && !text[start..].starts_with(char::is_uppercase);
    let is_unpacked = matches!(language, Python | Rust | JavaScript | TypeScript | Tsx) && {
        let rest =
            after.trim_start_matches(|c: char| is_word(c) || ", )]}".contains(c) && c != '\n');
        let opener = before.trim_end_matches(|c: char| !c.is_whitespace()).trim_end();
        let first = before.split([' ', '(']).next()?;
        first == "for"
            && !before.contains(" in")
            && !before.contains(" of")
            && !before.contains(';')
            || (DECLARING.contains(&first) || DECLARING.contains(&opener))
                && !before.contains(['=', ':'])
                && rest.starts_with('=')
                && !after.starts_with(['(', '{'])
    };
    let is_lambda = before.ends_with('|') && after.starts_with(['|', ','])
        || after.starts_with("=>") && language != Rust && language != Php;
    let is_named = matches!(last_word, "for" | "lambda")
        || last_word == "as" && matches!(language, Python | Php);
    (is_declared || is_parameter || is_unpacked || is_lambda || is_named).then_some(Binding::Opaque)
}

/// The `List<T>` of `final List<T> `, in languages that put the type first.
fn type_before(before: &str) -> Option<&str> {
    let written = before.trim_end_matches(['*', '&', '?', '[', ']', ' ']);
    if written.ends_with("->")
        || written.ends_with("=>")
        || written.ends_with(" >")
        || before.ends_with(['['])
        || before.ends_with("&&")
    {
        return None;
    }
    let mut depth = 0;
    let is_outside = |c: char| {
        depth += i32::from(c == '>') - i32::from(c == '<');
        depth < 0 || depth == 0 && !is_word(c) && !".:\\<".contains(c)
    };
    let (rest, word) = written
        .split_at(written.rfind(is_outside).map_or(0, |at| written.ceil_char_boundary(at + 1)));
    let is_name = word.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '\\')
        && word.ends_with(|c| is_word(c) || c == '>');
    // In `x = a * b;` there is no type, only a product.
    let rest = rest.trim_end();
    let may_declare = rest.is_empty()
        || rest.ends_with(|c| is_word(c) || "(,;{".contains(c)) && !rest.ends_with("return");
    (is_name && may_declare && !NOT_TYPES.contains(&word)).then_some(word)
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The names in `a.b(x)::c`. `None` when it starts with a literal or anything else but a name.
pub(super) fn chain(expression: &str) -> Option<Vec<&str>> {
    let mut rest = expression.trim_start();
    for prefix in ["await ", "try ", "new ", "&", "mut ", "*", "const ", "\\", "::"] {
        rest = rest.strip_prefix(prefix).unwrap_or(rest);
    }
    let mut names = Vec::new();
    loop {
        rest = rest.trim_start_matches(['$', '@']);
        let (name, after) =
            rest.split_at(rest.find(|c| !is_word(c) && c != '#').unwrap_or(rest.len()));
        if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        names.push(name);
        rest = after.strip_prefix("::").filter(|rest| rest.starts_with('<')).unwrap_or(after);
        while rest.starts_with(['(', '<', '{']) {
            rest = &rest[closing(rest)?..];
        }
        // An element of a collection is not the collection.
        if rest.starts_with(['[', '"', '\'']) {
            return None;
        }
        let joint = rest.trim_start_matches(['?', '!']).trim_start();
        match ["::", "->", ".", "\\", "&."].iter().find_map(|mark| joint.strip_prefix(mark)) {
            Some(next) if !next.is_empty() => rest = next.trim_start(),
            _ => return Some(names),
        }
    }
}

/// The length of the bracketed text that `text` starts with, or all of it if it is cut short.
pub(super) fn closing(text: &str) -> Option<usize> {
    let open = text.chars().next()?;
    let close = [('(', ')'), ('<', '>'), ('{', '}')].iter().find(|pair| pair.0 == open)?.1;
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    });
    Some(end.map_or(text.len(), |end| end + 1))
}

/// The path of the type that a written type is about: `a.B` in `Optional[a.B]`.
pub(super) fn core_type(written: &str) -> Option<&str> {
    let written = written.split(['=', ';', '\n', ',', ')', '{']).next()?.trim();
    let is_list =
        written.trim_start_matches(['&', '*']).starts_with('[') || written.ends_with("[]");
    let words = written.split(|c: char| !is_word(c) && !".:\\'".contains(c));
    let is_lifetime = |word: &&str| word.starts_with('\'') && !word.ends_with('\'');
    let mut words =
        words.filter(|word| !is_lifetime(word)).map(|word| word.trim_matches(['\'', ':']));
    words.find(|word| !word.is_empty() && !WRAPPERS.contains(word)).filter(|_| !is_list)
}

/// The type that a function's signature says it returns.
pub(super) fn returned<'a>(language: Language, signature: &'a str, name: &str) -> Option<&'a str> {
    let is_it =
        |(at, _): &(usize, &str)| signature[at + name.len()..].starts_with(['(', '<', '[', ' ']);
    let (at, _) = signature.match_indices(name).find(is_it)?;
    if matches!(language, Java | CSharp | C | Cpp | Dart) {
        let before = &signature[..at];
        let unqualified = if before.ends_with("::") {
            before.trim_end_matches(|c| is_word(c) || c == ':')
        } else {
            before
        };
        return type_before(unqualified.trim_end());
    }
    let parameters = &signature[at + signature[at..].find('(')?..];
    let after = &parameters[closing(parameters)?..];
    match language {
        Go => Some(after.trim_start_matches([' ', '('])),
        _ => after.split_once("->").map(|(_, written)| written).or_else(|| after.strip_prefix(':')),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// `x` is the name in question. "?" stands for a binding to something unknown.
    #[track_caller]
    fn check(language: Language, place: Place, text: &str, expected: Option<&str>) {
        let start = text.find('x').unwrap();
        let found = at(language, text, start, start + 1, place).map(|binding| match binding {
            Binding::Typed(written) => core_type(written).unwrap_or("?").to_owned(),
            Binding::Assigned(value) => chain(value).map_or("?".into(), |names| names.join(".")),
            Binding::Opaque => "?".into(),
        });
        assert_eq!(found.as_deref(), expected, "{text}");
    }

    #[test]
    fn declarations_are_told_from_uses() {
        use Place::*;
        check(Python, Parameters, "def f(x: Optional['a.B'] = None)", Some("a.B"));
        check(Python, Body, "x = a.B(1, (2)).c()\ny", Some("a.B.c"));
        check(Python, Body, "f(x=1)", None);
        check(Python, Body, "for a, x in b:", Some("?"));
        check(Python, Body, "for a in x:", None);
        check(Rust, Parameters, "fn f(x: &'a mut Option<B>)", Some("B"));
        check(Rust, Parameters, "fn f(a: &x)", None);
        check(Java, Parameters, "void f(x a)", None);
        check(Rust, Body, "B { x: 1 }", None);
        check(Rust, Body, "let Some(x) = y else", Some("?"));
        check(Go, Body, "x, err := &a.B{c: 1}", Some("a.B"));
        check(Go, Parameters, "func (x *B) f()", Some("B"));
        check(Java, Body, "final Map<A, B> x = null;", Some("Map"));
        check(Cpp, Body, "const std::unique_ptr<B> &x = y;", Some("B"));
        check(C, Body, "y = a * x;", None);
        check(C, Body, "return x;", None);
        check(C, Body, "a->x = 1;", None);
        check(Php, Body, "$x = new B();", Some("B"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..<_>::default()
        })]

        #[test]
        fn any_text_is_read_without_a_panic(
            before in "[a-cé😀 <>(){}:.,=*&|'\n-]{0,12}", after in "[a-cé😀 <>(){}:.,=*&|'\n-]{0,12}",
            language in prop::sample::select(vec![Python, Go, Cpp, Rust]),
        ) {
            let text = format!("{before}x{after}");
            at(language, &text, before.len(), before.len() + 1, Place::Body);
            returned(language, &text, "x").and_then(core_type);
            prop_assert!(chain(&text).is_none_or(|names| names.iter().all(|name| !name.is_empty())));
        }
    }
}
