//! Working copies, so that workers neither see nor disturb each other.
//!
//! A copy is used again for later work, which keeps its build output and its index warm.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::join_all;
use tokio::sync::{OnceCell, RwLock, RwLockWriteGuard};
use tokio::task::JoinHandle;

use super::{Team, Workplace};
use crate::agent::{Event, Events};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::sandbox::{Sharing, StandIn};
use crate::session::Session;
use crate::tools::off_thread;
use crate::undo;

pub struct Copies {
    team: Arc<Team>,
    folder: PathBuf,
    shelf: Mutex<Shelf>,
    /// Copying reads it, and changing the project writes it.
    project: RwLock<()>,
    possible: OnceCell<bool>,
}

#[derive(Default)]
struct Shelf {
    made: usize,
    /// The copy that was tried out, with its sandbox still running.
    ready: Option<WorkingCopy>,
    /// Those that were given back, each with the closing of its sandbox.
    free: Vec<(usize, JoinHandle<()>)>,
}

pub struct WorkingCopy {
    pub workplace: Workplace,
    number: usize,
}

impl Copies {
    pub fn new(team: Arc<Team>, folder: PathBuf) -> Self {
        let (shelf, project, possible) = Default::default();
        Self { team, folder, shelf, project, possible }
    }

    /// Finds out once, and says why not. Ask only when a copy is about to be taken.
    pub async fn are_possible(&self) -> bool {
        let probe = async || {
            let session = self.team.session();
            if !session.project.settings.run.add_dirs.is_empty() {
                return Err(Problem::failed("folders given with --add-dir cannot be copied"));
            }
            let copy = self.take(self.team.events.clone()).await?;
            let mounted = copy.workplace.gate.session().conversation.sandbox.backend().await;
            self.shelf().ready = Some(copy);
            Ok(mounted.map(|_| start_sandbox(session.clone()))?)
        };
        let decide = async || {
            let explain = |why| {
                self.team.notice(format!(
                    "work is done one piece at a time, since no working copy can be used: {why}"
                ))
            };
            probe().await.map_err(explain).is_ok()
        };
        *self.possible.get_or_init(decide).await
    }

    /// A copy of the project as it is now. Its commands see it at the project's own path.
    pub async fn take(&self, events: Events) -> Result<WorkingCopy, Problem> {
        if let Some(mut copy) = self.shelf().ready.take() {
            copy.workplace.events = events;
            return Ok(copy);
        }
        let free = self.shelf().free.pop();
        let number = match free {
            Some((number, closing)) => {
                closing.await.map(|()| number).map_err(anyhow::Error::from)?
            }
            None => {
                let mut shelf = self.shelf();
                shelf.made += 1;
                shelf.made
            }
        };
        let _still = self.project.read().await;
        let (session, folder) = (self.team.session().clone(), self.folder.clone());
        let told = events.clone();
        let opened = off_thread(move || {
            let copy = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
            let copy = copy.map_err(anyhow::Error::from)?.join(number.to_string());
            let is_secret = |path: &_| session.secrets.is_secret(path);
            let root = &session.project.root;
            let shared = undo::mirror(root, &copy, &is_secret, undo::Times::New)?.shared;
            let notice = Arc::new(move |message| told(Event::Notice { message }));
            let stand_in = StandIn { copy, shared, sharing: Sharing::ToTheProject };
            Ok(session.in_copy(stand_in, notice)?)
        });
        let gate = Arc::new(self.team.gate.for_session(opened.await?));
        start_sandbox(gate.session().clone());
        Ok(WorkingCopy { workplace: Workplace { gate, events }, number })
    }

    /// Patches made in it stay readable until [`Self::clear`].
    pub fn give_back(&self, WorkingCopy { workplace, number }: WorkingCopy) {
        let closing = tokio::spawn(async move { workplace.gate.session().close().await });
        self.shelf().free.push((number, closing));
    }

    /// No copy is taken while the result lives.
    pub async fn hold_still(&self) -> RwLockWriteGuard<'_, ()> {
        self.project.write().await
    }

    /// Removes every copy with its history and index, also those of a process that was killed.
    pub async fn clear(&self) {
        let ready = self.shelf().ready.take();
        ready.into_iter().for_each(|copy| self.give_back(copy));
        let free = std::mem::take(&mut self.shelf().free);
        join_all(free.into_iter().map(|(_, closing)| closing)).await;
        let (home, folder) = (self.team.session().project.home.clone(), self.folder.clone());
        let removing = off_thread(move || {
            let Ok(folder) = folder.canonicalize() else { return Ok(()) };
            let copies = fs::read_dir(&folder).into_iter().flatten().flatten().map(|it| it.path());
            let state =
                copies.flat_map(|copy| [home.project_data(&copy), home.project_cache(&copy)]);
            // The copies go last, since their names lead to their state.
            let state: Vec<PathBuf> = state.collect();
            let removed = undo::remove_trees(&state).and_then(|()| undo::remove_trees(&[folder]));
            Ok(removed.map_err(anyhow::Error::from)?)
        });
        if let Err(error) = removing.await {
            self.team.notice(format!("cannot remove {}: {error}", self.folder.display()));
        }
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.locked()
    }
}

/// While the model thinks. If it cannot start, the first command says why.
fn start_sandbox(session: Arc<Session>) {
    tokio::spawn(async move { session.conversation.sandbox.backend().await.log_error() });
}
