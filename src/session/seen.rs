//! Which content of which file the model has seen.
//!
//! Content is compared by hash, so a `touch` changes nothing here. Paths are resolved and absolute.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::platform::locked::Locked;
use crate::workspace::ContentHash;

#[derive(Default)]
pub struct Seen {
    files: Mutex<HashMap<PathBuf, Sight>>,
    /// How many other agents are at work, and what the one who waits for them had seen.
    aside: Mutex<(usize, HashMap<PathBuf, Sight>)>,
}

/// While one of these lives, other agents work; then the first one's knowledge is back.
pub struct Aside(Arc<Seen>);

impl Drop for Aside {
    fn drop(&mut self) {
        let (others, kept) = &mut *self.0.aside.locked();
        *others -= 1;
        if *others == 0 {
            *self.0.files() = std::mem::take(kept);
        }
    }
}

struct Sight {
    hash: ContentHash,
    whole: bool,
    /// Which lines were shown, so that reading page by page adds up to the whole. Empty where
    /// that is not known, as after an edit.
    lines: Vec<bool>,
}

/// What the model knows of a file's present content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knowledge {
    Unseen,
    Outdated,
    Part,
    Whole,
}

impl Seen {
    /// For when the messages that showed the files are gone.
    pub fn forget(&self) {
        self.files().clear();
    }

    pub fn set_aside(self: &Arc<Self>) -> Aside {
        let (others, kept) = &mut *self.aside.locked();
        if *others == 0 {
            *kept = std::mem::take(&mut self.files());
        }
        *others += 1;
        Aside(self.clone())
    }

    pub fn saw_whole(&self, path: &Path, hash: ContentHash) {
        self.files().insert(path.to_owned(), Sight { hash, whole: true, lines: Vec::new() });
    }

    pub fn saw_part(&self, path: &Path, hash: ContentHash) {
        if !self.knows(path, hash) {
            self.files().insert(path.to_owned(), Sight { hash, whole: false, lines: Vec::new() });
        }
    }

    /// `numbers` count from 1 to `total`.
    pub(crate) fn saw_lines(
        &self,
        path: &Path,
        hash: ContentHash,
        numbers: &[usize],
        total: usize,
    ) {
        let fresh = || Sight { hash, whole: false, lines: Vec::new() };
        let mut files = self.files();
        let sight = files.entry(path.to_owned()).or_insert_with(fresh);
        if sight.hash != hash {
            *sight = fresh();
        }
        sight.lines.resize(total.max(sight.lines.len()), false);
        numbers.iter().for_each(|number| sight.lines[number - 1] = true);
        sight.whole |= sight.lines.iter().all(|shown| *shown);
    }

    /// The model was shown how the content that it knew became this.
    pub(crate) fn follow(&self, path: &Path, hash: ContentHash) {
        if let Some(sight) = self.files().get_mut(path) {
            (sight.hash, sight.lines) = (hash, Vec::new());
        }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files().keys().cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.files().is_empty()
    }

    /// Whether the model has seen any of this content.
    pub fn knows(&self, path: &Path, present: ContentHash) -> bool {
        matches!(self.knowledge(path, present), Knowledge::Part | Knowledge::Whole)
    }

    /// Whether it may have seen one of these lines, which count from 1.
    pub fn knows_a_line(
        &self,
        path: &Path,
        present: ContentHash,
        lines: &RangeInclusive<u32>,
    ) -> bool {
        self.files().get(path).filter(|sight| sight.hash == present).is_some_and(|sight| {
            let mut numbered = (1..).zip(&sight.lines);
            sight.lines.is_empty() || numbered.any(|(at, shown)| *shown && lines.contains(&at))
        })
    }

    pub(crate) fn knowledge(&self, path: &Path, present: ContentHash) -> Knowledge {
        match self.files().get(path) {
            None => Knowledge::Unseen,
            Some(sight) if sight.hash != present => Knowledge::Outdated,
            Some(sight) if sight.whole => Knowledge::Whole,
            Some(_) => Knowledge::Part,
        }
    }

    fn files(&self) -> MutexGuard<'_, HashMap<PathBuf, Sight>> {
        self.files.locked()
    }
}
