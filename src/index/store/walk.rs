//! Brings the manifest's folders up to date with the disk.
//!
//! An unchanged tree costs one `stat` for each file and folder. A folder is listed only when its
//! own stamp moved, and ignore rules are compiled only when the names in it really differ.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use foldhash::HashMap;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;

use super::Job;
use super::manifest::{Entry, Folder, Manifest, State};
use super::skip::{self, Skip};
use crate::index::words::{hash, mix};
use crate::platform::log::LogError;
use crate::platform::metadata::OpenFolder;
use crate::workspace::ignores;
use crate::workspace::walk::{self, FutureTimes, Kind, Stamp, Stamper};

/// A later file overrides an earlier one.
const IGNORE_FILES: [&str; 2] = [".gitignore", ignores::FILE];
pub const PRIVATE_FOLDERS: [&str; 5] = [".git", ".hg", ".svn", ".jj", ".work"];
const MAX_DEPTH: usize = 100;
/// From this many files, opening their folder is cheaper than resolving each one's path.
const WORTH_OPENING: usize = 4;

pub struct Walk<'a> {
    job: &'a Job<'a>,
    root: OpenFolder,
    stamper: Stamper,
    /// The rules from above the root, and their digest.
    outer: (Arc<Rules>, u64),
    changed: AtomicBool,
}

/// The ignore files of one folder, and through `outer` those of the folders above it.
struct Rules {
    folder: PathBuf,
    files: Vec<PathBuf>,
    outer: Option<Arc<Rules>>,
    /// These are the project's own top-level rules.
    is_root: bool,
    compiled: OnceLock<Gitignore>,
}

struct Visit {
    folder: Folder,
    rules: Arc<Rules>,
    rules_changed: bool,
}

impl<'a> Walk<'a> {
    pub fn new(job: &'a Job) -> io::Result<Self> {
        let root = OpenFolder::open(job.root)?;
        let stamper = Stamper::start(FutureTimes::Trusted);
        Ok(Self { job, root, stamper, outer: outer_rules(job.root), changed: false.into() })
    }

    /// Files that must be read again are left with an unknown stamp. Returns whether anything
    /// differs from the manifest as it was.
    pub fn refresh(self, manifest: &mut Manifest) -> bool {
        let (rules, digest) = self.outer.clone();
        let digest = mix(digest, hash(self.job.secrets.patterns().as_bytes()));
        let rules_changed = std::mem::replace(&mut manifest.outer_rules, digest) != digest;
        let folders = std::mem::take(&mut manifest.folders);
        let mut known: HashMap<u64, Folder> =
            folders.into_iter().map(|folder| (hash(folder.path.as_bytes()), folder)).collect();
        let mut take = |path: &str| {
            let found = known.remove(&hash(path.as_bytes())).filter(|folder| folder.path == path);
            found.unwrap_or_else(|| Folder { path: path.to_owned(), ..Folder::default() })
        };
        let mut level = vec![Visit { folder: take(""), rules, rules_changed }];
        while !level.is_empty() {
            level.par_iter_mut().with_min_len(8).for_each(|visit| self.visit(visit));
            let mut next = Vec::new();
            for Visit { folder, rules, rules_changed } in level {
                let visit = |path: &String| Visit {
                    folder: take(path),
                    rules: rules.clone(),
                    rules_changed,
                };
                next.extend(folder.subfolders.iter().map(visit));
                manifest.folders.push(folder);
            }
            level = next;
        }
        self.changed.into_inner()
    }

    fn visit(&self, visit: &mut Visit) {
        let folder = &mut visit.folder;
        let stamp = self.stamper.stamp_in(&self.root, folder.path.trim_end_matches('/').as_bytes());
        let moved = !std::mem::replace(&mut folder.stamp, stamp).vouches_for(stamp);
        if moved || folder.rules != 0 {
            let files = IGNORE_FILES.map(|name| self.job.root.join(&folder.path).join(name));
            let digest = digest(&files);
            visit.rules_changed |= std::mem::replace(&mut folder.rules, digest) != digest;
            if digest != 0 {
                let outer = Some(visit.rules.clone());
                let rules = Rules::new(self.job.root.join(&folder.path), files.into(), outer);
                visit.rules = Arc::new(Rules { is_root: folder.path.is_empty(), ..rules });
            }
        }
        if moved || visit.rules_changed {
            self.changed.store(true, Ordering::Relaxed);
            if visit.rules_changed {
                folder.listing = 0;
            }
            folder.skip = self.list(folder, &visit.rules).err();
            if folder.skip.is_some() {
                (folder.listing, folder.files, folder.subfolders) = Default::default();
            }
        }
        self.check_files(folder);
    }

    fn check_files(&self, folder: &mut Folder) {
        let matters = |file: &Entry| !matches!(file.state, State::Excluded(_));
        let opened = (folder.files.iter().filter(|it| matters(it)).count() >= WORTH_OPENING)
            .then(|| OpenFolder::open(&self.job.root.join(&folder.path)).ok())
            .flatten();
        for file in folder.files.iter_mut().filter(|it| matters(it)) {
            let current = || match &opened {
                Some(opened) => {
                    self.stamper.stamp_in(opened, &file.path.as_bytes()[folder.path.len()..])
                }
                None => self.stamper.stamp_in(&self.root, file.path.as_bytes()),
            };
            if file.stamp == Stamp::UNKNOWN || file.stamp != current() {
                file.stamp = Stamp::UNKNOWN;
                self.changed.store(true, Ordering::Relaxed);
            }
        }
    }

    fn list(&self, folder: &mut Folder, rules: &Rules) -> Result<(), Skip> {
        if folder.path.matches('/').count() > MAX_DEPTH {
            return Err(Skip::TooDeep);
        }
        let location = self.job.root.join(&folder.path);
        let listed = walk::list(&location).map_err(|_| Skip::Unreadable)?;
        let mut names: Vec<(String, Kind)> = listed
            .into_iter()
            .filter(|(_, kind)| *kind != Kind::Unknown)
            .map(|(name, kind)| (String::from_utf8_lossy(&name).into_owned(), kind))
            .collect();
        // A name that is not UTF-8 may sort elsewhere as text.
        names.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let listing = names
            .iter()
            .fold(1, |digest, (name, kind)| mix(digest, hash(name.as_bytes()) ^ *kind as u64));
        if std::mem::replace(&mut folder.listing, listing) == listing {
            return Ok(());
        }
        if !folder.path.is_empty()
            && names.iter().any(|(name, _)| skip::marks_dependencies(name))
            && !rules.decide(&location, true).is_whitelist()
        {
            return Err(Skip::Dependency);
        }
        let mut known: HashMap<String, Entry> =
            folder.files.drain(..).map(|entry| (entry.path.clone(), entry)).collect();
        folder.subfolders.clear();
        for (name, kind) in names {
            let path = [&*folder.path, &name].concat();
            let leads_to = |wanted: &String| {
                wanted.strip_prefix(&path).is_some_and(|it| it.is_empty() || it.starts_with('/'))
            };
            if self.job.only.is_some_and(|only| !only.iter().any(leads_to)) {
                continue;
            }
            let location = location.join(&name);
            let decision = rules.decide(&location, kind == Kind::Folder);
            if decision.is_ignore()
                || PRIVATE_FOLDERS.contains(&&*name)
                || self.job.folder == location
            {
                continue;
            }
            let excluded =
                if name.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
                    Some(Skip::BadName)
                } else if kind == Kind::Folder {
                    if decision.is_whitelist() || !skip::is_dependency_folder(&location, &name) {
                        folder.subfolders.push(path + "/");
                        continue;
                    }
                    Some(Skip::Dependency)
                } else if kind != Kind::File {
                    Some(if kind == Kind::Link { Skip::Link } else { Skip::Special })
                } else {
                    skip::by_name(&name).or_else(|| {
                        self.job.secrets.is_secret(Path::new(&path)).then_some(Skip::Secret)
                    })
                };
            let kept = known
                .remove(&path)
                .filter(|it| excluded.is_none() && !matches!(it.state, State::Excluded(_)));
            let state = excluded.map_or(State::New, State::Excluded);
            folder.files.push(kept.unwrap_or(Entry::new(path, state)));
        }
        Ok(())
    }
}

impl Rules {
    fn new(folder: PathBuf, files: Vec<PathBuf>, outer: Option<Arc<Self>>) -> Self {
        Self { folder, files, outer, is_root: false, compiled: OnceLock::new() }
    }

    /// The nearest rule that matches decides.
    fn decide(&self, path: &Path, is_folder: bool) -> Match<()> {
        let chain = std::iter::successors(Some(self), |rules| rules.outer.as_deref());
        let mut decisions =
            chain.map(|rules| rules.compiled().matched(path, is_folder).map(|_| ()));
        decisions.find(|decision| !decision.is_none()).unwrap_or(Match::None)
    }

    fn compiled(&self) -> &Gitignore {
        self.compiled.get_or_init(|| {
            let rules = self.compile(|_| true);
            // Repackaged releases may carry a `/*` that was meant for the packager's repository.
            if self.is_root && hides_everything(&rules, &self.folder) {
                return self.compile(|line| !matches!(line.trim(), "*" | "/*"));
            }
            rules
        })
    }

    fn compile(&self, keep: fn(&&str) -> bool) -> Gitignore {
        let mut builder = GitignoreBuilder::new(&self.folder);
        for file in &self.files {
            let text = ignores::patterns(file, &read_rules(file).unwrap_or_default());
            // As in git, a malformed pattern matches nothing and the others still apply.
            text.lines().filter(keep).for_each(|line| builder.add_line(None, line).log_error());
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }
}

fn hides_everything(rules: &Gitignore, folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.all(|entry| rules.matched(entry.path(), entry.path().is_dir()).is_ignore())
}

/// The rules from above the root: the user's, the repository's, and those of the folders between
/// the repository's top and the root.
fn outer_rules(root: &Path) -> (Arc<Rules>, u64) {
    let top = crate::git::find_top(root);
    let files = top.map(|top| {
        let global = ignore::gitignore::gitconfig_excludes_path();
        global.into_iter().chain([top.join(".git/info/exclude")]).collect::<Vec<_>>()
    });
    let (top, files) = (top.unwrap_or(root), files.unwrap_or_default());
    let mut total = digest(&files);
    let mut rules = Arc::new(Rules::new(top.to_owned(), files, None));
    let between: Vec<&Path> = root.ancestors().skip(1).filter(|it| it.starts_with(top)).collect();
    for folder in between.into_iter().rev() {
        let files = IGNORE_FILES.map(|name| folder.join(name));
        total = mix(total, digest(&files));
        rules = Arc::new(Rules::new(folder.to_owned(), files.into(), Some(rules)));
    }
    (rules, total)
}

fn digest(files: &[PathBuf]) -> u64 {
    files
        .iter()
        .filter_map(|file| read_rules(file))
        .fold(0, |state, bytes| mix(state, hash(&bytes)))
}

fn read_rules(file: &Path) -> Option<Vec<u8>> {
    crate::index::source::read_bytes(file, 1 << 20).ok()
}
