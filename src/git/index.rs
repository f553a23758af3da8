//! Git's index, also where it is split or sparse. libgit2 reads neither, so the installed git lists
//! it into a stand-in that lives in memory and has no path.

use std::collections::HashSet;
use std::fs;
use std::time::UNIX_EPOCH;

use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexTime, Repository};

use super::repo;

const DETAIL_LINES: usize = 5;
/// The merge stage and "assume unchanged".
const KEPT_FLAGS: u32 = 0xb000;
/// "Intent to add" and "skip worktree".
const KEPT_EXTENDED_FLAGS: u32 = 0x6000;

pub fn read(repository: &Repository) -> Result<Index, git2::Error> {
    repository.index().or_else(|error| stand_in(repository).ok_or(error))
}

/// The entries keep their sizes and times, or every file would be read to see if it has changed.
pub(crate) fn stand_in(repository: &Repository) -> Option<Index> {
    let listing = repo::git(repository.workdir()?, &["ls-files", "--stage", "--debug", "-z"])?;
    let (mut index, mut rest) = (Index::new().ok()?, &listing[..]);
    while !rest.is_empty() {
        let (heading, after) = rest.split_at(memchr::memchr(0, rest)?);
        let end = memchr::memchr_iter(b'\n', after).nth(DETAIL_LINES - 1)?;
        index.add(&entry(heading, str::from_utf8(&after[1..end]).ok()?)?).ok()?;
        rest = &after[end + 1..];
    }
    doubt_young_entries(repository, &mut index).ok()?;
    Some(index)
}

/// A file as young as the index may have changed again within that second, which git's times cannot
/// tell. Git knows that only by the index's own age, so a copy or a rewrite must forget such times.
pub(crate) fn doubt_young_entries(
    repository: &Repository,
    index: &mut Index,
) -> Result<(), git2::Error> {
    let written = fs::metadata(repository.path().join("index")).and_then(|it| it.modified());
    let written = written.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let Some(written) = written.map(|age| age.as_secs() as i32) else { return Ok(()) };
    let young: Vec<_> = index.iter().filter(|entry| entry.mtime.seconds() >= written).collect();
    let timeless = |entry: IndexEntry| IndexEntry { mtime: IndexTime::new(0, 0), ..entry };
    young.into_iter().try_for_each(|entry| index.add(&timeless(entry)))
}

fn entry(heading: &[u8], details: &str) -> Option<IndexEntry> {
    let (fields, path) = heading.split_at(memchr::memchr(b'\t', heading)?);
    let mut fields = str::from_utf8(fields).ok()?.split(' ');
    let (numbers, flags) = details.split_once("flags: ")?;
    let flags = u32::from_str_radix(flags, 16).ok()?;
    let numbers = numbers.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
    let numbers: [u32; 9] = numbers.collect::<Vec<u32>>().try_into().ok()?;
    let [changed, changed_nanos, modified, modified_nanos, dev, ino, uid, gid, file_size] = numbers;
    Some(IndexEntry {
        ctime: IndexTime::new(changed as i32, changed_nanos),
        mtime: IndexTime::new(modified as i32, modified_nanos),
        dev,
        ino,
        mode: u32::from_str_radix(fields.next()?, 8).ok()?,
        uid,
        gid,
        file_size,
        id: fields.next()?.parse().ok()?,
        flags: (flags & KEPT_FLAGS) as u16,
        flags_extended: ((flags >> 16) & KEPT_EXTENDED_FLAGS) as u16,
        path: path[1..].to_vec(),
    })
}

/// The paths that a sparse checkout leaves off the disk, which libgit2 takes for deleted.
pub(crate) fn not_checked_out(index: &Index) -> HashSet<Vec<u8>> {
    let is_skipped = |entry: &IndexEntry| {
        IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree()
    };
    index.iter().filter(is_skipped).map(|entry| entry.path).collect()
}
