//! One pass over a project that has no index, to pick the few files worth parsing for a task.
//!
//! It also counts the task's words across the project. An index of the picked files alone would
//! take them for common, since those files were picked for holding them.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use rayon::prelude::*;

use super::Focus;
use super::lexical::{emphasis, rarity, saturate};
use super::task::Task;
use crate::index::activity::COMPARED_FILES;
use crate::index::words::{self, Term, Vocabulary};
use crate::index::{Role, source, store};

/// After this, the remaining files are judged by their paths. Source is read first.
const READING_TIME: Duration = Duration::from_secs(2);
const MAX_TERMS: usize = 1000;
/// About the size of a function.
const WINDOW_BYTES: usize = 1200;
const PICKED_FILES: usize = 60;
/// Past the first few, files are picked only while they add up to no more than this.
const PICKED_BYTES: usize = 1_200_000;
const ALWAYS_PICKED: usize = 16;
const PICKED_TESTS: usize = 3;
const RECENT_FILE_BYTES: usize = 100_000;
const DEFINERS: [&str; 8] =
    ["def", "class", "fn", "func", "function", "struct", "type", "interface"];

/// What the whole project is like.
#[derive(Default)]
pub struct Census {
    pub files: usize,
    pub sources: usize,
    pub usual_bytes: f32,
    pub holders: HashMap<Term, Holders>,
}

/// How many files hold a term.
#[derive(Clone, Copy, Default)]
pub struct Holders {
    pub files: usize,
    pub sources: usize,
    pub in_folder: usize,
    pub in_name: usize,
}

/// A word is known by its position among the task's terms.
type WordId = u16;

struct Scanned<'a> {
    path: &'a str,
    share: f32,
    role: Role,
    bytes: usize,
    modified: Option<SystemTime>,
    hits: Hits,
}

#[derive(Default)]
struct Hits {
    /// Each word in each window that holds it, and how often.
    windows: Vec<(u32, WordId, u16)>,
    counts: Vec<(WordId, u32)>,
    defined: Vec<WordId>,
    in_folder: Vec<WordId>,
    in_name: Vec<WordId>,
}

/// The files to index for `task`. `in_scope` says which may be picked.
pub fn scan(
    root: &Path,
    paths: &[String],
    task: &str,
    in_scope: impl Fn(&str) -> bool,
) -> (Vec<String>, Census) {
    let start = Instant::now();
    let mut task = Task::read(task);
    task.terms.truncate(MAX_TERMS);
    let focus = Focus::of(&task);
    let mut queue: Vec<(Role, &str)> =
        paths.par_iter().map(|it| (Role::of(it), it.as_str())).collect();
    queue.sort_by(|a, b| focus.share(b.0).total_cmp(&focus.share(a.0)));
    let next = AtomicUsize::new(0);
    let work = |_: rayon::BroadcastContext| {
        let mut matcher = Matcher::new(&task);
        let mut scanned = Vec::new();
        while let Some(&(role, path)) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
            let share = focus.share(role);
            let mut file =
                Scanned { path, share, role, bytes: 0, modified: None, hits: Hits::default() };
            matcher.read_path(&mut file);
            if (role != Role::Data || share >= 0.5) && start.elapsed() < READING_TIME {
                matcher.read_text(root, &mut file);
            }
            scanned.push(file);
        }
        scanned
    };
    let mut files: Vec<Scanned> = rayon::broadcast(work).into_iter().flatten().collect();
    let (census, holders) = count(&task, &files);
    let named = named_files(&task, paths);
    let named = |path: &str| named.get(path).copied().unwrap_or(0.0);
    files.retain(|file| in_scope(file.path) || named(file.path) >= 1.0);
    let scores = score(&task, &files, &census, &holders);
    let total = |(file, score): (&Scanned, f32)| score * file.share + 3.0 * named(file.path);
    let scores: Vec<f32> = files.iter().zip(scores).map(total).collect();
    (pick(files.iter().zip(scores).collect()), census)
}

/// Tells which of the task's words a word of the project holds.
struct Matcher {
    ids: HashMap<Term, WordId>,
    /// The first two letters of the task's words. Most other words then need no stemming.
    starts: Vec<bool>,
    vocabulary: Vocabulary,
    known: HashMap<u64, (u32, u32)>,
    found: Vec<WordId>,
}

fn start_of(word: &str) -> usize {
    let letters = word.bytes().filter(|&byte| byte != b'_').take(2);
    // Beyond ASCII, case is not told by a bit.
    letters.fold(0, |start, byte| start << 5 | if byte.is_ascii() { byte as usize & 31 } else { 0 })
}

impl Matcher {
    fn new(task: &Task) -> Self {
        let mut starts = vec![task.is_translated; 1 << 10];
        task.terms.iter().for_each(|word| starts[start_of(word.text)] = true);
        Self {
            ids: task.terms.iter().map(|word| word.term).zip(0..).collect(),
            starts,
            vocabulary: Vocabulary::default(),
            known: HashMap::default(),
            found: Vec::new(),
        }
    }

    fn ids(&mut self, word: &str) -> &[WordId] {
        let (start, end) = *self.known.entry(words::hash(word.as_bytes())).or_insert_with(|| {
            let start = self.found.len() as u32;
            if self.starts[start_of(word)] || words::parts(word).any(|it| self.starts[start_of(it)])
            {
                let terms = self.vocabulary.terms(word).iter();
                self.found.extend(terms.filter_map(|term| self.ids.get(term)));
            }
            (start, self.found.len() as u32)
        });
        &self.found[start as usize..end as usize]
    }

    fn read_path(&mut self, file: &mut Scanned) {
        for (from_end, name) in words::module_path(file.path).into_iter().rev().enumerate() {
            let list =
                if from_end == 0 { &mut file.hits.in_name } else { &mut file.hits.in_folder };
            words::words(name).for_each(|word| list.extend(self.ids(word)));
            list.sort_unstable();
            list.dedup();
        }
    }

    fn read_text(&mut self, root: &Path, file: &mut Scanned) -> Option<()> {
        let limit = store::max_bytes(file.path);
        let (bytes, found) = source::read_with_metadata(&root.join(file.path), limit).ok()?;
        let text = source::decode(file.path, &bytes)?;
        store::skip_by_content(file.path, &text).ok()?;
        file.bytes = text.len();
        file.modified = found.modified().ok();
        let mut hits: Vec<(u32, WordId)> = Vec::new();
        let mut previous = "";
        for word in words::words(&text) {
            let ids = self.ids(word);
            if !ids.is_empty() {
                let window = (word.as_ptr().addr() - text.as_ptr().addr()) / WINDOW_BYTES;
                hits.extend(ids.iter().map(|&id| (window as u32, id)));
                if DEFINERS.contains(&previous) {
                    file.hits.defined.extend(ids);
                }
            }
            previous = word;
        }
        hits.sort_unstable();
        let windows = hits.chunk_by(|a, b| a == b).map(|it| (it[0].0, it[0].1, it.len() as u16));
        file.hits.windows = windows.collect();
        let mut counts = vec![0; self.ids.len()];
        hits.iter().for_each(|&(_, id)| counts[id as usize] += 1);
        file.hits.counts = (0..).zip(counts).filter(|&(_, count)| count > 0).collect();
        file.hits.defined.sort_unstable();
        file.hits.defined.dedup();
        Some(())
    }
}

/// The census, and its holders again in the order of the task's terms.
fn count(task: &Task, files: &[Scanned]) -> (Census, Vec<Holders>) {
    let mut holders = vec![Holders::default(); task.terms.len()];
    let is_source = |file: &Scanned| file.role == Role::Source;
    for file in files {
        for &(id, _) in &file.hits.counts {
            holders[id as usize].files += 1;
            holders[id as usize].sources += usize::from(is_source(file));
        }
        file.hits.in_folder.iter().for_each(|&id| holders[id as usize].in_folder += 1);
        file.hits.in_name.iter().for_each(|&id| holders[id as usize].in_name += 1);
    }
    let read = files.iter().filter(|file| file.bytes > 0).count();
    let census = Census {
        files: files.len(),
        sources: files.iter().filter(|file| is_source(file)).count(),
        usual_bytes: files.iter().map(|file| file.bytes).sum::<usize>() as f32 / read.max(1) as f32,
        holders: task.terms.iter().map(|word| word.term).zip(holders.iter().copied()).collect(),
    };
    (census, holders)
}

/// A rough copy of the ranking: the whole file, its best stretch, its definitions and its path.
fn score(task: &Task, files: &[Scanned], census: &Census, holders: &[Holders]) -> Vec<f32> {
    const WEIGHTS: [f32; 4] = [1.0, 1.5, 0.7, 0.7];
    let worth = |held: fn(&Holders) -> usize| -> Vec<f32> {
        let words = task.terms.iter().zip(holders);
        words.map(|(word, it)| emphasis(word) * rarity(held(it), census.files)).collect()
    };
    let in_text = worth(|it| it.files);
    let in_folder = worth(|it| it.in_folder);
    let in_name = worth(|it| it.in_name);
    let sum = |ids: &[WordId], worth: &[f32]| ids.iter().map(|&id| worth[id as usize]).sum::<f32>();
    let signals = |file: &Scanned| {
        let length = 0.25 + 0.75 * file.bytes as f32 / census.usual_bytes.max(1.0);
        let bm25 = |id: WordId, count: f32| in_text[id as usize] * saturate(count, 1.0);
        let windows = file.hits.windows.chunk_by(|a, b| a.0 == b.0);
        let window =
            |hits: &[(u32, WordId, u16)]| hits.iter().map(|it| bm25(it.1, it.2.into())).sum();
        [
            file.hits.counts.iter().map(|&(id, count)| bm25(id, count as f32 / length)).sum(),
            windows.map(window).fold(0.0, f32::max),
            sum(&file.hits.defined, &in_text),
            sum(&file.hits.in_folder, &in_folder) + sum(&file.hits.in_name, &in_name),
        ]
    };
    let signals: Vec<[f32; 4]> = files.iter().map(signals).collect();
    let mut best = [1e-6_f32; 4];
    for (file, signals) in files.iter().zip(&signals) {
        best.iter_mut().zip(signals).for_each(|(best, it)| *best = best.max(it * file.share));
    }
    signals.iter().map(|it| (0..4).map(|at| WEIGHTS[at] * it[at] / best[at]).sum()).collect()
}

/// The paths whose last two names, or whose name and extension, stand together in the task. Each
/// has the chance that it is the one meant, among its namesakes.
fn named_files<'a>(task: &Task, paths: &'a [String]) -> HashMap<&'a str, f32> {
    let mut meanings: HashMap<(&str, &str), Vec<&str>> = HashMap::default();
    for place in &task.places {
        let names: Vec<&str> = place.text.split(['/', '\\', '.', ':', '@']).collect();
        meanings.extend(names.windows(2).map(|pair| ((pair[0], pair[1]), Vec::new())));
    }
    let mut named = HashMap::default();
    if meanings.is_empty() {
        return named;
    }
    for path in paths {
        let module = words::module_path(path);
        let in_folder = module.last_chunk().map(|&[folder, name]| (folder, name));
        let with_extension = (words::stem_of(path), path.rsplit('.').next().unwrap_or_default());
        for pair in in_folder.into_iter().chain([with_extension]) {
            if let Some(files) = meanings.get_mut(&pair) {
                files.push(path);
            }
        }
    }
    for files in meanings.values() {
        for &path in files {
            let chance: &mut f32 = named.entry(path).or_default();
            *chance = chance.max(1.0 / files.len() as f32);
        }
    }
    named
}

fn pick(mut files: Vec<(&Scanned, f32)>) -> Vec<String> {
    files.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.path.cmp(b.0.path)));
    let matching = || files.iter().filter(|it| it.1 > 0.0).map(|it| it.0);
    let mut picked: Vec<&str> = Vec::new();
    let mut bytes = 0;
    for file in matching().take(PICKED_FILES) {
        if picked.len() < ALWAYS_PICKED || bytes + file.bytes <= PICKED_BYTES {
            bytes += file.bytes;
            picked.push(file.path);
        }
    }
    let tests = matching().filter(|file| file.role == Role::Test);
    picked.extend(tests.take(PICKED_TESTS).map(|file| file.path));
    // These may have uncommitted changes.
    files.sort_by_key(|(file, _)| Reverse(file.modified));
    let recent = files.iter().take(COMPARED_FILES).filter(|it| it.0.bytes < RECENT_FILE_BYTES);
    picked.extend(recent.map(|(file, _)| file.path));
    picked.into_iter().map(str::to_owned).collect()
}
