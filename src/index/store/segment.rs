//! An immutable, memory-mapped inverted index over some of the project's files.
//!
//! The file is a row of sections, then their end offsets. A query touches only the pages of its
//! own terms. Every read is bounds-checked, so damage can give a wrong answer but not a crash.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use rayon::slice::ParallelSliceMut;

use super::bytes::{Reader, put_text, put_varint};
use super::document::{Document, Occurrence};
use crate::index::Role;
use crate::index::chunk::{Chunk, Shape};
use crate::index::words::Term;

#[derive(Clone, Copy)]
enum Section {
    /// For each document: its first chunk, number of chunks, length in terms, branches and role.
    Documents,
    /// For each chunk: its document and its length in terms.
    Sizes,
    /// For each chunk: where its description starts.
    Places,
    Descriptions,
    /// For each term, in order: the term and where its postings end.
    Terms,
    Postings,
}

const SECTIONS: usize = Section::Postings as usize + 1;

#[derive(Default)]
pub struct Builder {
    sections: [Vec<u8>; SECTIONS],
    postings: Vec<(Term, u32, Occurrence)>,
    documents: u32,
    chunks: u32,
}

impl Builder {
    /// Returns the document's number in the segment.
    pub fn add(&mut self, document: Document) -> u32 {
        let first = self.chunks;
        let length = document.chunks.iter().map(|(_, length)| length).sum();
        let branches = document.chunks.iter().map(|(chunk, _)| chunk.branches).sum();
        self.put(
            Section::Documents,
            [first, document.chunks.len() as u32, length, branches, document.role as u32],
        );
        for (chunk, length) in &document.chunks {
            self.put(Section::Sizes, [self.documents, *length]);
            self.put(Section::Places, [self.sections[Section::Descriptions as usize].len() as u32]);
            let out = &mut self.sections[Section::Descriptions as usize];
            for number in [
                chunk.shape as u32,
                chunk.start_line,
                chunk.end_line,
                chunk.name_line,
                chunk.branches,
            ] {
                put_varint(out, number);
            }
            put_text(out, &chunk.name);
            self.chunks += 1;
        }
        let postings = document.postings.into_iter();
        self.postings.extend(postings.map(|(term, chunk, how)| (term, first + chunk, how)));
        self.documents += 1;
        self.documents - 1
    }

    fn put<const N: usize>(&mut self, section: Section, row: [u32; N]) {
        self.sections[section as usize].extend(row.into_iter().flat_map(u32::to_le_bytes));
    }

    pub fn documents(&self) -> u32 {
        self.documents
    }

    pub fn postings(&self) -> usize {
        self.postings.len()
    }

    pub fn write(mut self, file: &File) -> io::Result<()> {
        let mut postings = std::mem::take(&mut self.postings);
        postings
            .par_sort_unstable_by_key(|&(term, chunk, _)| u64::from(term) << 32 | u64::from(chunk));
        for list in postings.chunk_by(|a, b| a.0 == b.0) {
            let out = &mut self.sections[Section::Postings as usize];
            let mut previous = 0;
            for &(_, chunk, how) in list {
                put_varint(out, chunk - previous);
                put_varint(out, how.0);
                previous = chunk;
            }
            let end = out.len() as u32;
            self.put(Section::Terms, [list[0].0, end]);
        }
        let mut out = BufWriter::new(file);
        self.sections.iter().try_for_each(|section| out.write_all(section))?;
        let mut end = 0;
        for section in &self.sections {
            end += section.len() as u64;
            out.write_all(&end.to_le_bytes())?;
        }
        out.flush()
    }
}

pub struct Segment {
    map: Mmap,
    sections: [Range<usize>; SECTIONS],
}

pub struct Summary {
    pub chunks: Range<u32>,
    pub length: u32,
    pub branches: u32,
    pub role: Role,
}

impl Segment {
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: a segment is written once under a new name, and afterwards only ever unlinked.
        let map = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let body = map.len().checked_sub(SECTIONS * 8)?;
        let mut ends = Reader(&map[body..]);
        let mut sections = [const { 0..0 }; SECTIONS];
        let mut start = 0;
        for section in &mut sections {
            let end = usize::try_from(ends.u64()?).ok().filter(|&end| end >= start)?;
            *section = start..end;
            start = end;
        }
        (start == body).then_some(Self { map, sections })
    }

    fn bytes(&self, section: Section) -> &[u8] {
        &self.map[self.sections[section as usize].clone()]
    }

    #[inline]
    fn row<const N: usize>(&self, section: Section, index: usize) -> Option<[u32; N]> {
        let (numbers, _) = self.bytes(section).as_chunks::<4>();
        Some(numbers.as_chunks::<N>().0.get(index)?.map(u32::from_le_bytes))
    }

    pub fn document_count(&self) -> usize {
        self.bytes(Section::Documents).len() / 20
    }

    pub fn chunk_count(&self) -> u32 {
        (self.bytes(Section::Sizes).len() / 8) as u32
    }

    pub fn document(&self, document: u32) -> Option<Summary> {
        let [first, count, length, branches, role] =
            self.row(Section::Documents, document as usize)?;
        let end = first.checked_add(count).filter(|&end| end <= self.chunk_count())?;
        Some(Summary { chunks: first..end, length, branches, role: *Role::ALL.get(role as usize)? })
    }

    /// A chunk's document and its length in terms.
    #[inline]
    pub fn size(&self, chunk: u32) -> Option<[u32; 2]> {
        self.row(Section::Sizes, chunk as usize)
    }

    pub fn chunk(&self, chunk: u32) -> Option<Chunk> {
        let [place] = self.row(Section::Places, chunk as usize)?;
        let mut reader = Reader(self.bytes(Section::Descriptions).get(place as usize..)?);
        Some(Chunk {
            shape: *Shape::ALL.get(reader.varint()? as usize)?,
            start_line: reader.varint()?,
            end_line: reader.varint()?,
            name_line: reader.varint()?,
            branches: reader.varint()?,
            name: reader.text()?.to_owned(),
        })
    }

    /// The chunks that hold `term`, in order.
    pub fn postings(&self, term: Term) -> impl Iterator<Item = (u32, Occurrence)> {
        let mut reader = Reader(self.posting_bytes(term).unwrap_or_default());
        let mut chunk = 0_u32;
        std::iter::from_fn(move || {
            chunk = chunk.checked_add(reader.varint()?)?;
            Some((chunk, Occurrence(reader.varint()?)))
        })
    }

    fn posting_bytes(&self, term: Term) -> Option<&[u8]> {
        let (rows, _) = self.bytes(Section::Terms).as_chunks::<8>();
        let index =
            rows.binary_search_by_key(&term, |row| u64::from_le_bytes(*row) as Term).ok()?;
        let end = |index: usize| (u64::from_le_bytes(rows[index]) >> 32) as usize;
        self.bytes(Section::Postings).get(index.checked_sub(1).map_or(0, end)..end(index))
    }
}
