//! Memories as Markdown that a team can commit, review and edit.
//!
//! Each starts with `## kind`, then `field: value` lines, then its text. A line of the text that
//! could be taken for either is escaped with a backslash.

use clap::ValueEnum;

use super::{Anchor, Kind, Note, Scope};

const TITLE: &str = "# SnapContext memory, format ";
const FORMAT: u32 = 1;
const FIELDS: [&str; 7] = ["source", "scope", "agent", "category", "about", "expires", "details"];

pub fn to_text<'a>(notes: impl Iterator<Item = &'a Note>) -> String {
    let mut text = format!("{TITLE}{FORMAT}\n");
    for note in notes {
        let about = |anchor: &Anchor| ("about", Some(format!("{anchor} @{}", anchor.fingerprint)));
        let fields = [
            ("source", Some(note.source.clone())),
            ("scope", Some(note.scope.to_string()).filter(|_| note.scope != Scope::Project)),
            ("agent", note.agent.clone()),
            ("category", note.category.clone()),
            ("expires", note.expires.map(|time| time.to_string())),
            ("details", Some(note.details.to_string()).filter(|_| !note.details.is_null())),
        ];
        text += &format!("\n## {}\n", note.kind);
        for (name, value) in fields.into_iter().chain(note.anchors.iter().map(about)) {
            text.extend(
                value.map(|value| format!("{name}: {}\n", value.replace(['\n', '\r'], " "))),
            );
        }
        text.push('\n');
        for line in note.text.lines() {
            let needs_escape = line.trim_start().starts_with(['#', '\\']) || field(line).is_some();
            text.extend([if needs_escape { "\\" } else { "" }, line, "\n"]);
        }
    }
    text
}

/// An anchor written without `@fingerprint` comes back with an empty one.
pub fn from_text(text: &str) -> Result<Vec<Note>, String> {
    let mut notes: Vec<(usize, Note)> = Vec::new();
    let unix_lines = text.replace("\r\n", "\n").replace('\r', "\n");
    for (number, line) in (1..).zip(unix_lines.lines()) {
        let at_line = |what: String| format!("line {number}: {what}");
        let format = line.trim().strip_prefix(TITLE).and_then(|it| it.parse::<u32>().ok());
        if format.is_some_and(|format| format > FORMAT) {
            return Err(at_line("a newer version wrote this file".into()));
        } else if let Some(kind) = line.trim().strip_prefix("## ") {
            let kind = named::<Kind>(kind).map_err(at_line)?;
            notes.push((number, Note { kind, source: "import".into(), ..Note::default() }));
        } else if let Some((_, note)) = notes.last_mut() {
            match field(line).filter(|_| note.text.trim().is_empty()) {
                Some((name, value)) => set(note, name, value).map_err(at_line)?,
                None => note.text.extend([line.strip_prefix('\\').unwrap_or(line), "\n"]),
            }
        }
    }
    if notes.is_empty() && !text.trim_start().starts_with(TITLE) {
        return Err("it holds no memory; each starts with a line such as `## decision`".into());
    }
    let finish = |(number, note): (usize, Note)| match note.text.trim() {
        "" => Err(format!("line {number}: this memory has no text")),
        text => Ok(Note { text: text.to_owned(), ..note }),
    };
    notes.into_iter().map(finish).collect()
}

fn field(line: &str) -> Option<(&'static str, &str)> {
    let (name, value) = line.split_once(':')?;
    Some((FIELDS.into_iter().find(|field| field.eq_ignore_ascii_case(name.trim()))?, value.trim()))
}

fn named<T: ValueEnum + ToString>(word: &str) -> Result<T, String> {
    T::from_str(word.trim(), true).map_err(|_| {
        let names: Vec<String> = T::value_variants().iter().map(T::to_string).collect();
        format!("`{}` is not one of {}", word.trim(), names.join(", "))
    })
}

fn set(note: &mut Note, name: &str, value: &str) -> Result<(), String> {
    let bad = |error: &dyn std::fmt::Display| format!("bad `{name}`: {error}");
    match name {
        "source" => note.source = value.into(),
        "scope" => note.scope = named(value)?,
        "agent" => note.agent = Some(value.into()),
        "category" => note.category = Some(value.into()),
        "expires" => note.expires = Some(value.parse().map_err(|error| bad(&error))?),
        "details" => note.details = serde_json::from_str(value).map_err(|error| bad(&error))?,
        _ => {
            let (place, fingerprint) = value.rsplit_once(" @").unwrap_or((value, ""));
            let (path, symbol) =
                place.split_once("::").map_or((place, None), |(path, it)| (path, Some(it.into())));
            note.anchors.push(Anchor {
                path: path.into(),
                symbol,
                fingerprint: fingerprint.into(),
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]
        #[test]
        fn any_text_comes_back_as_it_was(
            lines in prop::collection::vec("(## fact|source: x|\\\\| ## a|# S|)\\PC{0,12}", 1..6),
        ) {
            let text = lines.join("\n").trim().to_owned();
            prop_assume!(!text.is_empty());
            let anchor = Anchor { path: "a b.py".into(), symbol: Some("A.f".into()), fingerprint: "1f".into() };
            let note = Note { text, source: "cli".into(), anchors: vec![anchor], ..Note::default() };
            let notes = vec![note.clone(), note];
            prop_assert_eq!(from_text(&to_text(notes.iter())), Ok(notes));
        }
    }
}
