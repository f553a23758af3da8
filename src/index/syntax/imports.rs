//! Reads imports. The grammar finds the statement, and its few words are then read as text.

use tree_sitter::Node;

use super::{Import, field, line_of, source};
use crate::index::Language;

const MAX_STATEMENT_BYTES: usize = 16 * 1024;

/// A module, the name taken from it, and the alias.
type Parts = (String, Option<String>, Option<String>);

pub fn of_statement(language: Language, statement: &str, line: u32) -> Vec<Import> {
    if statement.len() > MAX_STATEMENT_BYTES {
        return Vec::new();
    }
    let remark = if language == Language::Python { "#" } else { " //" };
    let lines = statement.lines().filter_map(|line| line.split(remark).next());
    let statement = lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let parts = read(language, statement.trim_end_matches(';')).unwrap_or_default();
    parts.into_iter().map(|(module, name, alias)| Import { module, name, alias, line }).collect()
}

fn read(language: Language, statement: &str) -> Option<Vec<Parts>> {
    let after = |keyword| statement.split_once(keyword).map(|(_, rest): (_, &str)| rest.trim());
    let module = |name: &str, alias: Option<&str>| vec![(name.into(), None, alias.map(Into::into))];
    Some(match language {
        Language::Python => python(statement)?,
        Language::JavaScript | Language::TypeScript | Language::Tsx => javascript(statement)?,
        Language::Rust => paths(after("use ")?, "::"),
        Language::Java | Language::Kotlin => {
            paths(after("import ")?.trim_start_matches("static "), ".")
        }
        Language::Php => match quoted(statement) {
            Some(file) => module(file, None),
            None => {
                let used = after("use ")?;
                paths(used.trim_start_matches("function ").trim_start_matches("const "), "\\")
            }
        },
        Language::Go => {
            let alias = statement.split(['"', '`']).next().map(str::trim);
            module(quoted(statement)?, alias.filter(|alias| !alias.is_empty()))
        }
        Language::C | Language::Cpp => module(statement.split(['"', '<', '>']).nth(1)?, None),
        Language::CSharp => match after("using ")?.trim_start_matches("static ").split_once('=') {
            Some((alias, target)) => module(target.trim(), Some(alias.trim())),
            None => module(statement.rsplit(' ').next()?, None),
        },
        Language::Swift => module(statement.rsplit(' ').next()?, None),
        Language::Dart => match (after(" as "), after(" show ")) {
            (None, Some(shown)) => named(quoted(statement)?, shown, " as "),
            (alias, _) => module(quoted(statement)?, alias.and_then(|it| it.split(' ').next())),
        },
        Language::Ruby | Language::Bash => return None,
    })
}

/// Imports that are written as calls: `require` and `source`.
pub fn of_call(language: Language, call: Node, text: &str) -> Vec<Import> {
    let parts = required(language, call, text).unwrap_or_default();
    let line = line_of(call);
    parts.into_iter().map(|(module, name, alias)| Import { module, name, alias, line }).collect()
}

fn required(language: Language, call: Node, text: &str) -> Option<Vec<Parts>> {
    let callee = source(field(call, &["function", "method", "name"])?, text);
    let argument = || field(call, &["arguments", "argument"]).map(|node| source(node, text));
    let module = match (language, callee) {
        (Language::Ruby, "require") => quoted(argument()?)?.to_owned(),
        (Language::Ruby, "require_relative") => format!("./{}", quoted(argument()?)?),
        (Language::Bash, "source" | ".") => argument()?.replace(['"', '\''], ""),
        (Language::JavaScript | Language::TypeScript | Language::Tsx, "require" | "import") => {
            let module = quoted(argument()?)?;
            let declarator = call.parent().filter(|it| it.kind() == "variable_declarator");
            let bound = declarator.and_then(|it| field(it, &["name"])).map(|it| source(it, text));
            return Some(match bound {
                Some(names) if names.starts_with('{') => named(module, names, ":"),
                alias => vec![(module.into(), None, alias.map(Into::into))],
            });
        }
        _ => return None,
    };
    Some(vec![(module, None, None)])
}

fn python(statement: &str) -> Option<Vec<Parts>> {
    if let Some(rest) = statement.strip_prefix("from") {
        let (module, names) = rest.split_once(" import")?;
        return Some(named(module.trim(), names, " as "));
    }
    let modules = statement.strip_prefix("import ")?.split(',').map(|it| aliased(it, " as "));
    Some(modules.map(|(module, alias)| (module, None, alias)).collect())
}

fn javascript(statement: &str) -> Option<Vec<Parts>> {
    let (keyword, rest) = statement.split_at_checked("import".len())?;
    let clause = rest.split(['"', '\'']).next()?.trim();
    let module = quoted(rest)?;
    let Some(clause) = clause.strip_suffix("from") else {
        let alias = clause.split_once('=').map(|(alias, _)| alias.trim().to_owned());
        return (keyword == "import").then(|| vec![(module.into(), None, alias)]);
    };
    let clause = clause.trim_start_matches("type ");
    if keyword == "export" && !clause.starts_with(['{', '*']) {
        return None;
    }
    let (outside, braced) = clause.split_once('{').unwrap_or((clause, ""));
    let mut parts = named(module, braced, " as ");
    for item in outside.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        parts.push(match item.strip_prefix("* as ") {
            Some(alias) => (module.into(), None, Some(alias.into())),
            None if item == "*" => (module.into(), Some(item.into()), None),
            None => (module.into(), Some("default".into()), Some(item.into())),
        });
    }
    Some(parts)
}

/// Expands `a::{b, c::{d as e}}` into one import for each name.
fn paths(tree: &str, separator: &str) -> Vec<Parts> {
    let mut parts = Vec::new();
    let mut prefixes = vec![String::new()];
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let item = piece.trim_end_matches(['{', '}', ',']).trim();
        let path = format!("{}{item}", prefixes.last().map_or("", String::as_str));
        if piece.ends_with('{') {
            prefixes.push(path);
            continue;
        }
        if !item.is_empty() {
            let (path, alias) = aliased(&path, " as ");
            let path = path.trim_end_matches("::self").trim_start_matches(separator);
            parts.push(match path.rsplit_once(separator) {
                Some((module, name)) => (module.into(), Some(name.into()), alias),
                None => (path.into(), None, alias),
            });
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    parts
}

/// One import for each name in a list such as `(a, b as c)`.
fn named(module: &str, list: &str, rename: &str) -> Vec<Parts> {
    let items = list.split(',').map(|item| item.trim_matches(|c| "(){}\\ \r\n\t".contains(c)));
    let items = items.filter(|item| !item.is_empty());
    let items = items.map(|item| aliased(item.trim_start_matches("type "), rename));
    items.map(|(name, alias)| (module.into(), Some(name), alias)).collect()
}

fn aliased(item: &str, rename: &str) -> (String, Option<String>) {
    match item.split_once(rename) {
        Some((name, alias)) => (name.trim().into(), Some(alias.trim().into())),
        None => (item.trim().into(), None),
    }
}

fn quoted(text: &str) -> Option<&str> {
    text.split(['"', '\'', '`']).nth(1)
}
