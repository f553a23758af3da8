//! An index for a caller that cannot wait for a large project to be read.
//!
//! The real index is built on another thread. If it is late, plain matching picks a few files and
//! a temporary index of those alone stands in, so that ranking and packing work as ever.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memchr::memmem::Finder;
use rayon::prelude::*;

use super::{HeadStart, Index, Options, Progress, Role, source, store, words};
use crate::platform::text::Cut;
use crate::policy::Secrets;

const MATCHING_TIME: Duration = Duration::from_secs(1);
const MATCHED_WORDS: usize = 8;
const MIN_WORD_BYTES: usize = 4;
const STAND_IN_FILES: usize = 40;
const MAX_MATCHED_BYTES: u64 = 256 * 1024;
/// Progress is told this many times once the caller has gone on.
const REPORTS: usize = 4;

pub struct WaitLimit<'a> {
    pub task: &'a str,
    pub patience: Duration,
    /// Hears of the build that goes on in the background.
    pub notice: Arc<dyn Fn(String) + Send + Sync>,
}

impl Index {
    /// As [`Self::open`], but never much slower than `limit.patience`.
    pub fn open_in_time(
        root: &Path,
        cache: &Path,
        secrets: &Secrets,
        options: Options,
        limit: WaitLimit,
    ) -> Result<Self> {
        let deadline = Instant::now() + limit.patience;
        let (notice, reported) = (limit.notice.clone(), AtomicUsize::new(0));
        let progress = move |progress| {
            if let Progress::Reading { done, total } = progress
                && Instant::now() > deadline
                && reported.fetch_max(done * REPORTS / total + 1, Ordering::Relaxed)
                    <= done * REPORTS / total
            {
                notice(progress.to_string());
            }
        };
        let background = Options { progress: Some(Arc::new(progress)), ..options.clone() };
        let (sender, receiver) = mpsc::channel();
        let owned = (root.to_owned(), cache.to_owned(), secrets.clone());
        std::thread::Builder::new().spawn(move || {
            drop(sender.send(Self::open(&owned.0, &owned.1, &owned.2, background)));
        })?;
        if let Ok(opened) = receiver.recv_timeout(limit.patience) {
            return opened;
        }
        (limit.notice)(
            "the index is being built in the background; until then, search uses plain matching"
                .into(),
        );
        // The shared pool is busy with the build.
        let pool = rayon::ThreadPoolBuilder::new().build()?;
        let stand_in = pool.install(|| {
            let only = plain_matches(root, limit.task, &options.folders);
            let scratch = tempfile::tempdir().context("cannot make a temporary index")?;
            let options = Options { only: Some(only), head_start: HeadStart::default(), ..options };
            let index = Self::open(root, scratch.path(), secrets, options)?;
            Ok(Self { scratch: Some(scratch), ..index })
        });
        receiver.try_recv().unwrap_or(stand_in)
    }

    /// Whether this is the stand-in, which knows only a few files.
    pub fn is_partial(&self) -> bool {
        self.options.only.is_some()
    }
}

/// The files that hold most of the task's longest words, among those that there is time to read.
fn plain_matches(root: &Path, task: &str, folders: &[String]) -> Vec<String> {
    let start = Instant::now();
    let task = task.first_bytes(16 * 1024);
    let mut wanted: Vec<String> = words::words(task).map(str::to_lowercase).collect();
    let in_paths: foldhash::HashSet<String> = wanted.iter().cloned().collect();
    wanted.retain(|word| word.len() >= MIN_WORD_BYTES);
    wanted.sort_by_key(|word| (Reverse(word.len()), word.clone()));
    wanted.dedup();
    let finders: Vec<Finder> = wanted.iter().take(MATCHED_WORDS).map(Finder::new).collect();

    let mut walk = ignore::WalkBuilder::new(root);
    // The stand-in applies the exact rules to what is found here.
    walk.add_custom_ignore_filename(".snapcontextignore");
    walk.filter_entry(|it| {
        !store::is_dependency_folder(it.path(), &it.file_name().to_string_lossy())
    });
    let entries = walk.build().flatten().take_while(|_| start.elapsed() < MATCHING_TIME / 2);
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let relative = |path: PathBuf| Some(path.strip_prefix(root).ok()?.to_str()?.replace('\\', "/"));
    let mut paths: Vec<String> = files.filter_map(|entry| relative(entry.into_path())).collect();
    paths.retain(|path| {
        folders.is_empty() || folders.iter().any(|it| Path::new(path).starts_with(it))
    });
    let path_score = |path: &str| {
        let shared = path
            .to_lowercase()
            .split(['/', '.', '_', '-'])
            .filter(|it| it.len() > 2 && in_paths.contains(*it))
            .count();
        2 * shared + usize::from(Role::of(path) == Role::Source)
    };
    paths.sort_by_cached_key(|path| Reverse(path_score(path)));
    let in_time = paths.into_iter().take_while(|_| start.elapsed() < MATCHING_TIME);
    let score = |path: String| {
        let mut bytes =
            source::read_bytes(&root.join(&path), MAX_MATCHED_BYTES).unwrap_or_default();
        bytes.make_ascii_lowercase();
        let found = finders.iter().filter(|finder| finder.find(&bytes).is_some()).count();
        (Reverse(2 * found + path_score(&path)), path)
    };
    let mut scored: Vec<_> = in_time.par_bridge().map(score).collect();
    scored.sort_unstable();
    scored.into_iter().take(STAND_IN_FILES).map(|(_, path)| path).collect()
}
