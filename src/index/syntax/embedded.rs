//! The code of files that hold more than code: notebooks, and Vue and Svelte components.

use std::borrow::Cow;
use std::path::Path;

use crate::index::Language;
use crate::workspace::notebook;

/// The language of the code inside such a file. `None` for any other file.
pub fn language(path: &Path) -> Option<Language> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "ipynb" => Some(Language::Python),
        "vue" | "svelte" => Some(Language::TypeScript),
        _ => None,
    }
}

/// What to parse of any file, with each line in its place.
pub fn code_of<'a>(path: &Path, text: &'a str) -> Option<(Language, Cow<'a, str>)> {
    Some(match language(path) {
        Some(Language::Python) => (Language::Python, notebook::code_only(text).into()),
        Some(language) => (language, scripts(text).into()),
        None => (Language::of(path, text)?, text.into()),
    })
}

fn scripts(component: &str) -> String {
    let mut is_inside = false;
    let keep = |line| {
        let line: &str = line;
        let was_inside = is_inside;
        is_inside = (is_inside || line.starts_with("<script")) && !line.contains("</script>");
        [if was_inside && is_inside { line } else { "" }, "\n"]
    };
    component.lines().flat_map(keep).collect()
}
