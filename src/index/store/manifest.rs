//! The list of the project's folders and files as last seen, and where each file is indexed.
//! Replacing this one file is what commits a change to the index.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::bytes::{Reader, put_text, put_varint};
use super::skip::Skip;
use crate::index::words::hash;
use crate::workspace::walk::Stamp;

#[derive(Default)]
pub struct Manifest {
    /// A digest of the rules that come from outside the tree, such as the secret patterns.
    pub outer_rules: u64,
    pub segments: Vec<SegmentFile>,
    pub folders: Vec<Folder>,
}

#[derive(Clone, Copy)]
pub struct SegmentFile {
    pub id: u32,
    /// A digest of the file's size and time, which shows any later write to it.
    pub seal: u64,
}

#[derive(Default)]
pub struct Folder {
    /// Empty for the root, otherwise ending in `/`.
    pub path: String,
    pub stamp: Stamp,
    /// A digest of the names in it, ignored ones included.
    pub listing: u64,
    /// A digest of its ignore files, or 0 when it has none.
    pub rules: u64,
    pub skip: Option<Skip>,
    pub subfolders: Vec<String>,
    pub files: Vec<Entry>,
}

pub struct Entry {
    pub path: String,
    pub stamp: Stamp,
    pub size: u32,
    /// When it was last written, in nanoseconds.
    pub modified: u64,
    /// A digest of the bytes that `state` was made from.
    pub content: u64,
    pub state: State,
}

impl Entry {
    pub fn new(path: String, state: State) -> Self {
        Self { path, stamp: Stamp::UNKNOWN, size: 0, modified: 0, content: 0, state }
    }

    /// Whether it is new or has changed, and so must be read.
    pub fn is_due(&self) -> bool {
        self.stamp == Stamp::UNKNOWN && !matches!(self.state, State::Excluded(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    New,
    /// Left out for its name or type, so that changes to it do not matter.
    Excluded(Skip),
    /// Left out for what it held.
    Rejected(Skip),
    Indexed {
        segment: u32,
        document: u32,
    },
}

/// A manifest as it was read. A missing or damaged one is empty.
pub struct Stored {
    pub manifest: Manifest,
    pub checksum: Option<[u8; 8]>,
}

impl Stored {
    pub fn read(path: &Path) -> Self {
        let bytes = fs::read(path).unwrap_or_default();
        let manifest = Manifest::decode(&bytes).unwrap_or_default();
        Self { manifest, checksum: bytes.last_chunk().copied() }
    }

    /// Shows whether the file has been replaced, without reading it all.
    pub fn present_checksum(path: &Path) -> Option<[u8; 8]> {
        let (mut file, mut last) = (File::open(path).ok()?, [0; 8]);
        file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut last)).ok()?;
        Some(last)
    }
}

impl Manifest {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = self.outer_rules.to_le_bytes().to_vec();
        put_varint(&mut out, self.segments.len() as u32);
        for segment in &self.segments {
            put_varint(&mut out, segment.id);
            out.extend(segment.seal.to_le_bytes());
        }
        put_varint(&mut out, self.folders.len() as u32);
        self.folders.iter().for_each(|folder| folder.encode(&mut out));
        out.extend(hash(&out).to_le_bytes());
        out
    }

    /// `None` when the bytes are damaged.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        if hash(body) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let reader = &mut Reader(body);
        Some(Self {
            outer_rules: reader.u64()?,
            segments: list(reader, |it| Some(SegmentFile { id: it.varint()?, seal: it.u64()? }))?,
            folders: list(reader, Folder::decode)?,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.folders.iter().flat_map(|folder| &folder.files)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.folders.iter_mut().flat_map(|folder| &mut folder.files)
    }
}

impl Folder {
    fn encode(&self, out: &mut Vec<u8>) {
        put_text(out, &self.path);
        out.extend([self.stamp.0, self.listing, self.rules].into_iter().flat_map(u64::to_le_bytes));
        put_varint(out, self.skip.map_or(u32::from(u8::MAX), |skip| skip as u32));
        put_varint(out, self.subfolders.len() as u32);
        self.subfolders.iter().for_each(|path| put_text(out, &path[self.path.len()..]));
        put_varint(out, self.files.len() as u32);
        for file in &self.files {
            put_text(out, &file.path[self.path.len()..]);
            out.extend(file.stamp.0.to_le_bytes());
            out.extend(file.content.to_le_bytes());
            out.extend(file.modified.to_le_bytes());
            let state = match file.state {
                State::New => [0, 0, 0],
                State::Excluded(skip) => [1, skip as u32, 0],
                State::Rejected(skip) => [2, skip as u32, 0],
                State::Indexed { segment, document } => [3, segment, document],
            };
            put_varint(out, file.size);
            state.into_iter().for_each(|number| put_varint(out, number));
        }
    }

    fn decode(reader: &mut Reader) -> Option<Self> {
        let path = reader.text()?;
        let skip = |number: u32| Skip::ALL.get(number as usize).copied();
        let entry = |reader: &mut Reader| {
            Some(Entry {
                path: [path, reader.text()?].concat(),
                stamp: Stamp(reader.u64()?),
                content: reader.u64()?,
                modified: reader.u64()?,
                size: reader.varint()?,
                state: match [reader.varint()?, reader.varint()?, reader.varint()?] {
                    [1, reason, _] => State::Excluded(skip(reason)?),
                    [2, reason, _] => State::Rejected(skip(reason)?),
                    [3, segment, document] => State::Indexed { segment, document },
                    _ => State::New,
                },
            })
        };
        Some(Self {
            stamp: Stamp(reader.u64()?),
            listing: reader.u64()?,
            rules: reader.u64()?,
            skip: skip(reader.varint()?),
            subfolders: list(reader, |reader| Some([path, reader.text()?].concat()))?,
            files: list(reader, entry)?,
            path: path.to_owned(),
        })
    }
}

fn list<T>(reader: &mut Reader, item: impl Fn(&mut Reader) -> Option<T>) -> Option<Vec<T>> {
    let count = reader.varint()? as usize;
    let mut items = Vec::with_capacity(count.min(reader.0.len()));
    for _ in 0..count {
        items.push(item(reader)?);
    }
    Some(items)
}
