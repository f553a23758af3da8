//! Three-way merges: `current` takes on the change from `from` to `to`. `None` is a conflict.

use std::io;

use git2::MergeFileInput;

use super::journal::State;
use super::store::Store;

pub fn states(store: &Store, from: State, to: State, current: State) -> io::Result<Option<State>> {
    use State::{Absent, File, Folder};

    if let Some(state) = trivial(from, to, current) {
        return Ok(Some(state));
    }
    Ok(match (from, to, current) {
        (File { id: from, mode: old }, File { id: to, mode: new }, File { id: now, mode }) => {
            let id = match trivial(from, to, now) {
                Some(id) => Some(id),
                None => {
                    let merged = bytes(&store.get(from)?, &store.get(to)?, &store.get(now)?);
                    merged.map(|merged| store.put(&merged)).transpose()?
                }
            };
            let changed = old ^ new;
            id.map(|id| File { id, mode: mode & !changed | new & changed })
        }
        // Folders have no content of their own to disagree about.
        (Folder { .. }, _, Folder { .. }) if !to.is_folder() => Some(to),
        (_, Folder { .. }, Folder { .. }) | (Folder { .. }, Folder { .. } | Absent, _) => {
            Some(current)
        }
        _ => None,
    })
}

pub fn trivial<T: PartialEq>(from: T, to: T, current: T) -> Option<T> {
    if current == from || current == to { Some(to) } else { (from == to).then_some(current) }
}

pub fn bytes(from: &[u8], to: &[u8], current: &[u8]) -> Option<Vec<u8>> {
    let versions = [from, to, current];
    if !versions.iter().any(|bytes| bytes.contains(&0)) {
        return lines(from, to, current);
    }
    // Of files with NUL bytes, only UTF-16 has lines.
    let big_endian = match from.get(..2)? {
        b"\xff\xfe" => false,
        b"\xfe\xff" => true,
        _ => return None,
    };
    let order = |unit: u16| if big_endian { unit.swap_bytes() } else { unit };
    let [from, to, current] = versions.map(|bytes| {
        let (pairs, []) = bytes.as_chunks() else { return None };
        let units = pairs.iter().map(|pair| order(u16::from_le_bytes(*pair)));
        char::decode_utf16(units).collect::<Result<String, _>>().ok()
    });
    let merged = String::from_utf8(lines(from?.as_bytes(), to?.as_bytes(), current?.as_bytes())?);
    Some(merged.ok()?.encode_utf16().flat_map(|unit| order(unit).to_le_bytes()).collect())
}

fn lines(from: &[u8], to: &[u8], current: &[u8]) -> Option<Vec<u8>> {
    // git2 starts libgit2 with its first object, which a bare merge never makes.
    git2::Odb::new().ok()?;
    let [from, to, current] = [from, to, current].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    let merged = git2::merge_file(&from, &current, &to, None).ok()?;
    merged.is_automergeable().then(|| merged.content().to_vec())
}

#[cfg(test)]
mod tests {
    use super::bytes;

    #[test]
    fn separate_changes_merge_in_any_encoding() {
        let encodings: [fn(&str) -> Vec<u8>; 4] = [
            |text| text.into(),
            |text| text.replace('\n', "\r\n").into(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for encode in encodings {
            let merge = |now| bytes(&encode("A\nb\nc\n"), &encode("a\nb\nc\n"), &encode(now));
            assert_eq!(merge("A\nb\nç\n"), Some(encode("a\nb\nç\n")));
            assert_eq!(merge("X\nb\nc\n"), None);
        }
    }

    #[test]
    fn edge_cases() {
        assert_eq!(bytes(b"\0a\nb\nc\n", b"\0A\nb\nc\n", b"\0a\nb\nC\n"), None);
        assert_eq!(bytes(b"", b"a\n", b"b\n"), None);
        assert_eq!(bytes(b"a\n", b"", b""), Some(Vec::new()));
    }
}
