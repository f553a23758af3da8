//! An index for a caller that cannot wait for a large project to be read.
//!
//! The real index is built on another thread. Meanwhile one pass over the files picks a few, and a
//! temporary index of those alone stands in, so that ranking and packing work as ever.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::background::Build;
use super::store::{self, Job, Manifest, State, Watcher};
use super::{Index, Options, Progress, rank, unreadable};
use crate::platform::locked::Locked;
use crate::policy::Secrets;

/// For listing the files, and for an update that is small or under way elsewhere.
const USUAL_PATIENCE: Duration = Duration::from_secs(3);
const LISTING_TIME: Duration = Duration::from_millis(500);
/// Indexing this much takes about as long as making a stand-in.
const SMALL_UPDATE_BYTES: u64 = 1 << 20;
/// A pass over a file is about this many times as fast as indexing it.
const SCAN_SPEEDUP: u64 = 15;
/// Progress is told this many times once the build is late.
const REPORTS: usize = 4;

pub struct WaitLimit<'a> {
    pub task: &'a str,
    /// How long to wait when much of the project has yet to be indexed.
    pub patience: Duration,
    /// Hears of the build that goes on in the background.
    pub notice: Arc<dyn Fn(String) + Send + Sync>,
}

enum News {
    Listed { paths: Vec<String>, is_large: bool },
    Opened(Box<Result<Index>>),
}

/// Watches the real index being built.
struct Background {
    root: PathBuf,
    news: Sender<News>,
    /// Closes once the stand-in is made, which a large build would slow down.
    hold: Mutex<Option<Receiver<()>>>,
    build: Mutex<Option<Build>>,
    notice: Arc<dyn Fn(String) + Send + Sync>,
    late: Instant,
    reported: AtomicUsize,
}

impl Watcher for Background {
    fn listed(&self, manifest: &Manifest) {
        let is_large = is_large_update(&self.root, manifest);
        *self.build.locked() = Some(Build::start());
        _ = self.news.send(News::Listed { paths: readable_paths(manifest), is_large });
        if let Some(hold) = self.hold.locked().take().filter(|_| is_large) {
            _ = hold.recv();
        }
    }

    fn progress(&self, progress: Progress) -> ControlFlow<()> {
        if let Progress::Reading { done, total } = progress
            && Instant::now() > self.late
            && self.reported.fetch_max(done * REPORTS / total + 1, Ordering::Relaxed)
                <= done * REPORTS / total
        {
            (self.notice)(progress.to_string());
        }
        self.build.locked().as_ref().map_or(ControlFlow::Continue(()), |it| it.may_go_on(progress))
    }
}

impl Index {
    /// As [`Self::open`], but with a stand-in where that would be slow.
    pub fn open_in_time(
        root: &Path,
        cache: &Path,
        secrets: &Secrets,
        options: Options,
        limit: WaitLimit,
    ) -> Result<Self> {
        let (news, inbox) = mpsc::channel();
        let (_holding, hold) = mpsc::channel();
        let background = Background {
            root: root.to_owned(),
            news,
            hold: Mutex::new(limit.patience.is_zero().then_some(hold)),
            build: Mutex::default(),
            notice: limit.notice.clone(),
            late: Instant::now() + USUAL_PATIENCE,
            reported: AtomicUsize::new(0),
        };
        let owned = (cache.to_owned(), secrets.clone(), options.clone());
        std::thread::Builder::new().spawn(move || {
            let (cache, secrets, options) = owned;
            let opened =
                Self::open_watched(&background.root, &cache, &secrets, options, &background);
            _ = background.news.send(News::Opened(Box::new(opened)));
        })?;
        let mut patience = USUAL_PATIENCE;
        let mut listed = None;
        while let Ok(news) = inbox.recv_timeout(patience) {
            match news {
                News::Opened(opened) => return Ok(Self { is_hurried: true, ..(*opened)? }),
                News::Listed { paths, is_large } => {
                    listed = Some(paths);
                    patience = if is_large { limit.patience } else { patience };
                }
            }
        }
        if !patience.is_zero() {
            (limit.notice)(
                "the index is being built in the background; until then, search uses plain matching"
                    .into(),
            );
        }
        let paths = listed.unwrap_or_else(|| list_in_time(root));
        // The shared pool may be busy with the walk or the build.
        let pool = rayon::ThreadPoolBuilder::new().build()?;
        let stand_in =
            pool.install(|| Self::stand_in(root, cache, secrets, options, &paths, limit.task));
        Ok(Self { is_hurried: true, ..stand_in? })
    }

    /// The stand-in that a first run gets for `task`, with no real index read or built.
    pub fn open_unstored(
        root: &Path,
        secrets: &Secrets,
        options: Options,
        task: &str,
    ) -> Result<Self> {
        let nowhere = tempfile::tempdir().context("cannot make a temporary index")?;
        let job = Job { root, folder: nowhere.path(), secrets, only: None, watcher: &|_| {} };
        let paths = readable_paths(&job.list().map_err(|error| unreadable(root, &error))?);
        let stand_in = Self::stand_in(root, nowhere.path(), secrets, options, &paths, task)?;
        Ok(Self { is_hurried: true, ..stand_in })
    }

    fn stand_in(
        root: &Path,
        cache: &Path,
        secrets: &Secrets,
        options: Options,
        paths: &[String],
        task: &str,
    ) -> Result<Self> {
        let (only, census) = rank::scan(root, paths, task, |path| options.covers(path));
        let scratch = tempfile::tempdir().context("cannot make a temporary index")?;
        let job =
            Job { root, folder: scratch.path(), secrets, only: Some(&only), watcher: &|_| {} };
        let store = job.run(None).map_err(|error| unreadable(root, &error))?;
        let index = Self::over(store, root, cache.join(store::FOLDER), secrets, options);
        Ok(Self { scratch: Some(scratch), census: Some(census), ..index })
    }

    /// Whether this is the stand-in, which knows only a few files.
    pub fn is_partial(&self) -> bool {
        self.census.is_some()
    }
}

fn readable_paths(manifest: &Manifest) -> Vec<String> {
    let readable = manifest.entries().filter(|entry| !matches!(entry.state, State::Excluded(_)));
    readable.map(|entry| entry.path.clone()).collect()
}

fn is_large_update(root: &Path, manifest: &Manifest) -> bool {
    let known: u64 = manifest.entries().map(|entry| u64::from(entry.size)).sum();
    let mut due = 0;
    manifest.entries().filter(|entry| entry.is_due()).any(|entry| {
        let size = root.join(&entry.path).symlink_metadata().map_or(0, |found| found.len());
        due += if size <= store::max_bytes(&entry.path) { size } else { 0 };
        due > SMALL_UPDATE_BYTES.max(known / SCAN_SPEEDUP)
    })
}

/// For a tree so large that even listing it is late. The stand-in applies the exact rules.
fn list_in_time(root: &Path) -> Vec<String> {
    let start = Instant::now();
    let mut walk = crate::workspace::ignores::walker(root);
    walk.add_custom_ignore_filename(".snapcontextignore");
    walk.filter_entry(|it| {
        !store::is_dependency_folder(it.path(), &it.file_name().to_string_lossy())
    });
    let entries = walk.build().flatten().take_while(|_| start.elapsed() < LISTING_TIME);
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let relative = |path: PathBuf| Some(path.strip_prefix(root).ok()?.to_str()?.replace('\\', "/"));
    files.filter_map(|entry| relative(entry.into_path())).collect()
}
