//! What a scan saw. The last one is saved, and is the stat cache of the next.

use std::cmp::Ordering;

use super::standing::Standing;
use crate::git::Id;
use crate::workspace::rel_path::{RelPath, WORK_FOLDER};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folder {
    pub mode: u32,
    pub standing: Standing,
    /// A fingerprint of the ignore rules and git index that applied here; 0 matches none.
    pub rules: u64,
    /// While the folder's metadata has this fingerprint, it holds these names; 0 matches none.
    pub listing: u64,
    /// Sorted by name.
    pub entries: Vec<(Box<[u8]>, Node)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    File(File),
    Folder(Folder),
    /// What a tool can rebuild. For a verdict, all that git ignores.
    Ignored {
        is_folder: bool,
    },
    /// An ignored folder that is too large to save, with its stamp when it was measured.
    TooLarge(u64),
    /// An unreadable folder, a socket, or the like.
    Opaque,
}

/// A regular file or a symlink.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct File {
    /// A fingerprint of the file's metadata; 0 when that was too fresh to be trusted.
    pub stamp: u64,
    pub mode: u32,
    pub is_link: bool,
    pub is_tracked: bool,
    /// It is saved, but it is no part of the code.
    pub is_ignored: bool,
    pub id: Id,
    pub kept: Kept,
}

/// Where a file's bytes can be had once it has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept {
    InStore,
    InGit,
    /// Hashed for a verdict; the next snapshot decides.
    NotYet,
    Nowhere,
    /// Nowhere, and the id stands for the metadata alone.
    Unread,
}

/// One path in two trees. A folder comes before what it holds.
pub struct Difference<'a> {
    pub path: RelPath,
    pub before: Option<&'a Node>,
    pub after: Option<&'a Node>,
}

impl Node {
    pub fn is_unseen(&self) -> bool {
        matches!(self, Self::Ignored { .. } | Self::TooLarge(_) | Self::Opaque)
    }

    pub fn is_code(&self) -> bool {
        match self {
            Self::File(file) => !file.is_ignored,
            Self::Folder(folder) => folder.standing == Standing::Code,
            Self::Ignored { .. } | Self::TooLarge(_) | Self::Opaque => false,
        }
    }

    pub fn file(&self) -> Option<&File> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn folder(&self) -> Option<&Folder> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }
}

impl File {
    pub fn git_mode(&self) -> &'static str {
        match (self.is_link, self.mode & 0o100 != 0) {
            (true, _) => "120000",
            (false, true) => "100755",
            (false, false) => "100644",
        }
    }
}

impl Folder {
    pub fn get(&self, name: &[u8]) -> Option<&Node> {
        let found = self.entries.binary_search_by(|(other, _)| (**other).cmp(name));
        found.ok().map(|at| &self.entries[at].1)
    }

    pub fn each_file(&self, path: &RelPath, visit: &mut impl FnMut(RelPath, &File)) {
        for (name, node) in &self.entries {
            match node {
                Node::File(file) => visit(path.join(name), file),
                Node::Folder(folder) => folder.each_file(&path.join(name), visit),
                Node::Ignored { .. } | Node::TooLarge(_) | Node::Opaque => {}
            }
        }
    }

    pub fn forget_ignored_files(&mut self) {
        for (_, node) in &mut self.entries {
            match node {
                Node::File(file) if file.is_ignored => *node = Node::Ignored { is_folder: false },
                Node::Folder(folder) => folder.forget_ignored_files(),
                _ => {}
            }
        }
    }

    /// The id that git would give to a tree of these bytes, without `.work/`.
    pub fn sha(&self, leave_out: &impl Fn(&RelPath, &File) -> bool) -> Id {
        Id::of("tree", &self.listing(&RelPath::default(), leave_out))
    }

    fn listing(&self, path: &RelPath, leave_out: &impl Fn(&RelPath, &File) -> bool) -> Vec<u8> {
        let mut rows = Vec::new();
        for (name, node) in &self.entries {
            let path = path.join(name);
            match node {
                _ if path.as_bytes() == WORK_FOLDER.as_bytes() => {}
                Node::File(file) if !leave_out(&path, file) => {
                    rows.push((&**name, "", file.git_mode(), file.id));
                }
                Node::Folder(folder) => {
                    let listing = folder.listing(&path, leave_out);
                    if !listing.is_empty() {
                        rows.push((name, "/", "40000", Id::of("tree", &listing)));
                    }
                }
                _ => {}
            }
        }
        // Git sorts a folder as if its name ended in a slash.
        rows.sort_by(|a, b| a.0.iter().chain(a.1.as_bytes()).cmp(b.0.iter().chain(b.1.as_bytes())));
        let mut listing = Vec::new();
        for (name, _, mode, id) in rows {
            [mode.as_bytes(), b" ", name, b"\0", &id.0].iter().for_each(|x| listing.extend(*x));
        }
        listing
    }
}

/// Nothing is reported under what was unseen before: it may have been there all along.
pub fn differences<'a>(before: &'a Folder, after: &'a Folder) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(&RelPath::default(), &before.entries, &after.entries, &mut found);
    found
}

type Entries = [(Box<[u8]>, Node)];

fn compare<'a>(
    folder: &RelPath,
    mut old: &'a Entries,
    mut new: &'a Entries,
    found: &mut Vec<Difference<'a>>,
) {
    loop {
        let (name, before, after) = match (old.first(), new.first()) {
            (None, None) => return,
            (Some(a), None) => (&a.0, Some(&a.1), None),
            (None, Some(b)) => (&b.0, None, Some(&b.1)),
            (Some(a), Some(b)) => match a.0.cmp(&b.0) {
                Ordering::Less => (&a.0, Some(&a.1), None),
                Ordering::Greater => (&b.0, None, Some(&b.1)),
                Ordering::Equal => (&a.0, Some(&a.1), Some(&b.1)),
            },
        };
        old = &old[usize::from(before.is_some())..];
        new = &new[usize::from(after.is_some())..];
        let same = match (before, after) {
            (Some(node), Some(_)) if node.is_unseen() => continue,
            (None, Some(node)) if node.is_unseen() => continue,
            (Some(Node::File(a)), Some(Node::File(b))) => {
                let untouched = a.stamp != 0 && a.stamp == b.stamp;
                untouched || (a.id, a.mode, a.is_link) == (b.id, b.mode, b.is_link)
            }
            (Some(Node::Folder(a)), Some(Node::Folder(b))) => a.mode == b.mode,
            _ => false,
        };
        if !same {
            found.push(Difference { path: folder.join(name), before, after });
        }
        let inside = |node: Option<&'a Node>| node?.folder().map(|folder| &*folder.entries);
        let (old, new) = (inside(before), inside(after));
        if (old.is_some() || new.is_some()) && !after.is_some_and(Node::is_unseen) {
            compare(&folder.join(name), old.unwrap_or(&[]), new.unwrap_or(&[]), found);
        }
    }
}

const MAGIC: &[u8] = b"snapcontext tree 3\n";
/// Without ignored files, and else the same.
const SECOND_MAGIC: &[u8] = b"snapcontext tree 2\n";
/// Without `listing`. A step that was killed may have left one, and its undo needs it.
const FIRST_MAGIC: &[u8] = b"snapcontext tree 1\n";
const KEPT: [Kept; 5] = [Kept::InStore, Kept::InGit, Kept::NotYet, Kept::Nowhere, Kept::Unread];

pub fn encode(folder: &Folder) -> Vec<u8> {
    let mut bytes = MAGIC.to_vec();
    write_folder(folder, &mut bytes);
    bytes
}

fn write_folder(folder: &Folder, out: &mut Vec<u8>) {
    out.extend(folder.mode.to_le_bytes());
    out.extend(folder.rules.to_le_bytes());
    out.extend(folder.listing.to_le_bytes());
    out.extend((folder.entries.len() as u32).to_le_bytes());
    for (name, node) in &folder.entries {
        out.extend((name.len() as u16).to_le_bytes());
        out.extend_from_slice(name);
        match node {
            Node::File(file) => {
                let tag = if file.is_ignored { b'F' } else { b'f' };
                out.extend([tag, file.is_link.into(), file.is_tracked.into(), file.kept as u8]);
                out.extend(file.stamp.to_le_bytes());
                out.extend(file.mode.to_le_bytes());
                out.extend(file.id.0);
            }
            Node::Folder(folder) => {
                out.push(match folder.standing {
                    Standing::Code => b'd',
                    Standing::Ignored => b'D',
                    Standing::Rebuildable => b'R',
                });
                write_folder(folder, out);
            }
            Node::Ignored { is_folder } => out.extend([b'i', u8::from(*is_folder)]),
            Node::TooLarge(stamp) => {
                out.push(b'l');
                out.extend(stamp.to_le_bytes());
            }
            Node::Opaque => out.push(b'o'),
        }
    }
}

/// `None` for anything but a whole tree of a known version.
pub fn decode(bytes: &[u8]) -> Option<Folder> {
    match bytes.strip_prefix(MAGIC).or_else(|| bytes.strip_prefix(SECOND_MAGIC)) {
        Some(mut rest) => read_folder(&mut rest, |input| take(input).map(u64::from_le_bytes)),
        None => read_folder(&mut bytes.strip_prefix(FIRST_MAGIC)?, |_| Some(0)),
    }
}

fn read_folder(input: &mut &[u8], read_listing: fn(&mut &[u8]) -> Option<u64>) -> Option<Folder> {
    let mode = u32::from_le_bytes(take(input)?);
    let rules = u64::from_le_bytes(take(input)?);
    let listing = read_listing(input)?;
    let count = u32::from_le_bytes(take(input)?) as usize;
    let mut entries = Vec::with_capacity(count.min(input.len()));
    for _ in 0..count {
        let length = u16::from_le_bytes(take(input)?);
        let name = input.split_off(..usize::from(length))?.into();
        let node = match take(input)? {
            [tag @ (b'f' | b'F')] => {
                let [is_link, is_tracked, kept] = take(input)?;
                Node::File(File {
                    is_link: is_link != 0,
                    is_tracked: is_tracked != 0,
                    is_ignored: tag == b'F',
                    kept: *KEPT.get(usize::from(kept))?,
                    stamp: u64::from_le_bytes(take(input)?),
                    mode: u32::from_le_bytes(take(input)?),
                    id: Id(take(input)?),
                })
            }
            [b'd'] => Node::Folder(read_folder(input, read_listing)?),
            [tag @ (b'D' | b'R')] => {
                let standing = if tag == b'D' { Standing::Ignored } else { Standing::Rebuildable };
                Node::Folder(Folder { standing, ..read_folder(input, read_listing)? })
            }
            [b'l'] => Node::TooLarge(u64::from_le_bytes(take(input)?)),
            [b'i'] => Node::Ignored { is_folder: take(input)? != [0] },
            [b'o'] => Node::Opaque,
            _ => return None,
        };
        entries.push((name, node));
    }
    Some(Folder { mode, standing: Standing::Code, rules, listing, entries })
}

fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_of_the_first_version_is_read_whole() {
        let folder = |rest: &[u8]| [b"\xed\x01\0\0\x07\0\0\0\0\0\0\0\x01\0\0\0", rest].concat();
        let inner = folder(b"\x01\0xi\x01");
        let stored = [FIRST_MAGIC, &folder(&[b"\x03\0srcd", &inner[..]].concat())].concat();
        let holding = |name: &[u8], node| Folder {
            mode: 0o755,
            standing: Standing::Code,
            rules: 7,
            listing: 0,
            entries: vec![(name.into(), node)],
        };
        let tree = holding(b"src", Node::Folder(holding(b"x", Node::Ignored { is_folder: true })));
        assert_eq!(decode(&stored).as_ref(), Some(&tree));
        assert_eq!(decode(&encode(&tree)), Some(tree));
    }
}
