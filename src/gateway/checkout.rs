//! Clones for tasks that are about another branch, so that the user's checkout is left alone.
//!
//! Invariant: once a task has had a clone, git never reads that clone's `.git` again. Commits are
//! made and pushed from a store of our own, so nothing a task wrote can run here or see the token.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::config::{Home, Project};
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::undo::Change;
use crate::{git, terminal, undo};

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const COMMITS_IN_A_CLONE: &str = "--depth=200";

pub struct Remote {
    pub url: String,
    /// It goes through the environment, where other users cannot list it.
    pub header: Option<String>,
}

impl Remote {
    /// The project's own repository, if it has that reference.
    pub fn holding(root: &Path, reference: &str) -> Option<Self> {
        let top = git::find_top(root)?;
        git::open_repository(top).ok()?.find_reference(reference).ok()?;
        Some(Self { url: top.to_str()?.to_owned(), header: None })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkout {
    pub name: String,
    pub commit: String,
}

pub struct Checkouts {
    folder: PathBuf,
    home: Home,
    /// Held while the store is written.
    turn: tokio::sync::Mutex<()>,
}

impl Checkouts {
    pub fn of(project: &Project) -> Self {
        let folder = project.home.project_data(&project.root).join("clones");
        Self { folder, home: project.home.clone(), turn: Default::default() }
    }

    pub fn folder_of(&self, checkout: &Checkout) -> PathBuf {
        self.folder.join(&checkout.name)
    }

    pub async fn make(
        &self,
        name: &str,
        remote: &Remote,
        reference: &str,
    ) -> Result<Checkout, Problem> {
        self.remove(name).await;
        let commit = self.fetch(remote, reference, name).await?;
        let folder = self.folder.join(name);
        init(&folder)?;
        let mut fetch = git(&folder)?;
        fetch.args(["fetch", "--quiet", "--no-tags", COMMITS_IN_A_CLONE]);
        run(fetch.arg(self.store()).arg(format!("refs/tasks/{name}"))).await?;
        run(git(&folder)?.args(["checkout", "--quiet", "-B", "task", &commit])).await?;
        Ok(Checkout { name: name.to_owned(), commit })
    }

    /// What the checkout's commit adds to the branch `base`.
    pub async fn diff(
        &self,
        checkout: &Checkout,
        remote: &Remote,
        base: &str,
    ) -> Result<String, Problem> {
        let base = self.fetch(remote, &format!("refs/heads/{base}"), "base").await?;
        let range = format!("{base}...{}", checkout.commit);
        let plain = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", &range, "--"];
        run(git(&self.store())?.args(plain)).await
    }

    /// Pushes `changes` as one commit, less what git ignores. Returns the commit's tree, or `None`
    /// when that leaves nothing to commit.
    pub async fn push(
        &self,
        checkout: &Checkout,
        changes: &[Change],
        message: &str,
        remote: &Remote,
        branch: &str,
    ) -> Result<Option<String>, Problem> {
        let _turn = self.turn.lock().await;
        let over_the_clone = |arguments: &[&str]| {
            let mut git = git(&self.store())?;
            git.arg("--work-tree").arg(self.folder_of(checkout)).args(arguments);
            Ok::<_, Problem>(git)
        };
        run(&mut over_the_clone(&["read-tree", &checkout.commit])?).await?;
        let before = run(&mut over_the_clone(&["write-tree"])?).await?;
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let known = run(&mut over_the_clone(&listing)?).await?;
        let known: std::collections::HashSet<&str> = known.split('\0').collect();
        let paths = changes.iter().map(|change| change.path.as_str());
        for some in Vec::from_iter(paths.filter(|path| known.contains(path))).chunks(100) {
            let stage = ["update-index", "--add", "--remove", "--replace", "--"];
            run(over_the_clone(&stage)?.args(some)).await?;
        }
        let tree = run(&mut over_the_clone(&["write-tree"])?).await?;
        if tree == before {
            return Ok(None);
        }
        let mut commit = git(&self.store())?;
        commit.args(["-c", "user.name=SnapContext", "-c", "user.email=snapcontext@localhost"]);
        let commit = commit.args(["commit-tree", "-p", &checkout.commit, "-m", message, &tree]);
        // The branch is named after this task, so only an earlier attempt of ours can be there.
        let target = format!("+{}:refs/heads/{branch}", run(commit).await?);
        run(self.talking_to(remote)?.args(["push", "--quiet", "--", &remote.url, &target])).await?;
        Ok(Some(tree))
    }

    /// Removes a clone with its history and index.
    pub async fn remove(&self, name: &str) {
        let Ok(folder) = self.folder.join(name).canonicalize() else { return };
        let all = [self.home.project_data(&folder), self.home.project_cache(&folder), folder];
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || undo::remove_trees(&all)).await
        {
            terminal::warn(&format!("cannot remove a clone in {}: {error}", self.folder.display()));
        }
        if let Ok(mut git) = git(&self.store()) {
            run(git.args(["update-ref", "-d", &format!("refs/tasks/{name}")])).await.log_error();
        }
    }

    /// Returns the commit.
    async fn fetch(&self, remote: &Remote, reference: &str, name: &str) -> Result<String, Problem> {
        if reference.contains('\0') || !git2::Reference::is_valid_name(reference) {
            return Err(Problem::usage("that is not a valid branch name"));
        }
        let (_turn, ours) = (self.turn.lock().await, format!("refs/tasks/{name}"));
        init(&self.store())?;
        let mut fetch = self.talking_to(remote)?;
        fetch.args(["fetch", "--quiet", "--no-tags", "--update-shallow", "--", &remote.url]);
        // The second name outlives the task, and tells the next fetch what we have.
        run(fetch.args([format!("+{reference}:{ours}"), format!("+{reference}:refs/last")]))
            .await?;
        run(git(&self.store())?.args(["rev-parse", "--verify", &ours])).await
    }

    fn store(&self) -> PathBuf {
        self.folder.join("store")
    }

    fn talking_to(&self, remote: &Remote) -> Result<Command, Problem> {
        let mut git = git(&self.store())?;
        git.args(["-c", "credential.helper=", "-c", "http.followRedirects=false"]);
        if let Some(header) = &remote.header {
            git.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_VALUE_0", header);
            git.env("GIT_CONFIG_KEY_0", format!("http.{}.extraHeader", remote.url));
        }
        Ok(git)
    }
}

fn init(folder: &Path) -> Result<(), Problem> {
    let mut options = git2::RepositoryInitOptions::new();
    let made = git2::Repository::init_opts(folder, options.external_template(false));
    made.map(drop).map_err(|error| Problem::failed(format!("cannot make a clone: {error}")))
}

fn git(folder: &Path) -> Result<Command, Problem> {
    let missing = || Problem::failed("this needs the git program, which is not on PATH");
    let mut git = Command::from(git::host_git(folder).ok_or_else(missing)?);
    git.env("GIT_ALLOW_PROTOCOL", "file:http:https:ssh").env("GIT_TERMINAL_PROMPT", "0");
    git.kill_on_drop(true);
    Ok(git)
}

async fn run(git: &mut Command) -> Result<String, Problem> {
    let output = tokio::time::timeout(PATIENCE, git.output()).await;
    let output = output.map_err(|_| Problem::failed("git did not finish in 15 minutes"))?;
    let output = output.map_err(|error| Problem::failed(format!("cannot start git: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Problem::failed(format!("git: {}", said.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
