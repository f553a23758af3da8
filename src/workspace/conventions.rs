//! The encoding and line ends that a project asks of a new file.

use std::path::Path;

use ec4rs::property::{Charset, EndOfLine};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use git2::{AttrCheckFlags, AttrValue, Repository};

use super::text::{Format, LineEnd};
use crate::platform::log::LogError;

pub struct Conventions {
    pub format: Format,
    /// `None` when the project does not say.
    pub line_end: Option<LineEnd>,
}

/// `.gitattributes` first, since git enforces it, then `.editorconfig`, else UTF-8.
pub fn for_new_file(path: &Path) -> Conventions {
    let repository = path
        .ancestors()
        .find(|folder| folder.is_dir())
        .and_then(|folder| Repository::discover(folder).ok());
    // libgit2 gives no attributes beside an index that it cannot read, such as a split one.
    if let Some(repository) = repository.as_ref().filter(|it| it.index().is_err()) {
        git2::Index::new().and_then(|mut empty| repository.set_index(&mut empty)).log_error();
    }
    let attribute = |name: &str| {
        let repository = repository.as_ref()?;
        let inside = path.strip_prefix(repository.workdir()?).ok()?;
        let value = repository.get_attr(inside, name, AttrCheckFlags::FILE_THEN_INDEX).ok()?;
        match AttrValue::from_string(value) {
            AttrValue::String(value) => Some(value.to_lowercase()),
            _ => None,
        }
    };
    let editor = ec4rs::properties_of(path).unwrap_or_default();

    let line_end = match (attribute("eol").as_deref(), editor.get::<EndOfLine>()) {
        (Some("crlf"), _) | (None, Ok(EndOfLine::CrLf)) => Some(LineEnd::CrLf),
        (Some("lf"), _) | (None, Ok(EndOfLine::Lf)) => Some(LineEnd::Lf),
        _ => None,
    };
    let from_git = attribute("working-tree-encoding").and_then(|label| {
        let encoding =
            Encoding::for_label_no_replacement(label.trim_end_matches("-bom").as_bytes())?;
        // Without a mark, UTF-16 could not be told from binary data when it is read back.
        Some(Format { encoding, bom: encoding == UTF_16LE || encoding == UTF_16BE })
    });
    let format = from_git.unwrap_or_else(|| match editor.get::<Charset>() {
        Ok(Charset::Utf8Bom) => Format { encoding: UTF_8, bom: true },
        Ok(Charset::Latin1) => Format { encoding: WINDOWS_1252, bom: false },
        Ok(Charset::Utf16Le) => Format { encoding: UTF_16LE, bom: true },
        Ok(Charset::Utf16Be) => Format { encoding: UTF_16BE, bom: true },
        Ok(Charset::Utf8) | Err(_) => Format { encoding: UTF_8, bom: false },
    });
    Conventions { format, line_end }
}
