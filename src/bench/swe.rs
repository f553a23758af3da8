//! Runs SWE-bench tasks, and writes the predictions file that its harness reads.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::tasks::Files;
use super::{Arena, Effort};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::provider::Model;
use crate::undo::Change;
use crate::workspace::hand_written;

const LARGEST_FILE: u64 = 1 << 30;

/// The gold patch, the tests and the hints are never read, so the model cannot see them.
#[derive(Deserialize)]
pub struct Instance {
    pub instance_id: String,
    repo: String,
    base_commit: String,
    problem_statement: String,
}

#[derive(Serialize)]
pub struct Prediction {
    pub instance_id: String,
    /// `None` when the repository could not be fetched, and nothing was written.
    pub changed_files: Option<usize>,
    #[serde(flatten)]
    pub effort: Effort,
    pub error: Option<String>,
}

/// Reads JSON Lines, or one JSON array.
pub fn read_instances(path: &Path) -> Result<Vec<Instance>, Problem> {
    let bad = |why: String| {
        Problem::usage(format!("{}: {why}", path.display())).hint(
            "each task is a JSON object with instance_id, repo, base_commit and problem_statement",
        )
    };
    let mut instances: Vec<Instance> = Vec::new();
    for (number, value) in (1..).zip(read_values(path).map_err(bad)?) {
        let instance =
            Instance::deserialize(value).map_err(|why| bad(format!("task {number}: {why}")))?;
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let commit = &instance.base_commit;
        if !instance.repo.split_once('/').is_some_and(|it| is_name(it.0) && is_name(it.1)) {
            return Err(bad(format!("task {number}: `repo` is not owner/name")));
        } else if commit.len() < 40 || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(bad(format!("task {number}: `base_commit` is not a whole commit id")));
        }
        instances.push(instance);
    }
    if instances.is_empty() { Err(bad("it holds no task".into())) } else { Ok(instances) }
}

fn read_values(path: &Path) -> Result<Vec<Value>, String> {
    if fs::metadata(path).map_err(|error| error.to_string())?.len() > LARGEST_FILE {
        return Err("it is larger than 1 GiB".into());
    }
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    if bytes.starts_with(b"PAR1") {
        return Err("it is not text; export Parquet as JSON Lines".into());
    }
    let text = hand_written::decode(&bytes).map_err(|error| error.to_string())?;
    let mut values = Vec::new();
    for value in serde_json::Deserializer::from_str(&text).into_iter() {
        match value.map_err(|error| error.to_string())? {
            Value::Array(all) => values.extend(all),
            one => values.push(one),
        }
    }
    Ok(values)
}

/// It grows by a whole line for each task, so a run that was stopped can go on.
pub struct Predictions {
    path: PathBuf,
    file: File,
    done: HashSet<String>,
}

impl Predictions {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let bad = |why: String| {
            Problem::usage(format!("cannot add predictions to {}: {why}", path.display()))
                .hint("correct that file, or name another with --output")
        };
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            return Err(bad("the harness needs a name that ends in .jsonl".into()));
        }
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .map_err(|it| bad(it.to_string()))?;
        file.try_lock().map_err(|_| bad("another run is writing it".into()))?;
        let id = |line: Value| {
            Some(line.get("model_patch").and(line["instance_id"].as_str())?.to_owned())
        };
        let done = read_values(path).map_err(bad)?.into_iter().map(id).collect::<Option<_>>();
        let done = done.ok_or_else(|| bad("it holds something else".into()))?;
        if fs::read(path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n')) {
            file.write_all(b"\n").map_err(|error| bad(error.to_string()))?;
        }
        Ok(Self { path: path.to_owned(), file, done })
    }

    pub fn has(&self, instance: &Instance) -> bool {
        self.done.contains(&instance.instance_id)
    }

    fn add(&mut self, id: &str, model: &str, patch: &str) -> anyhow::Result<()> {
        let line = json!({"instance_id": id, "model_name_or_path": model, "model_patch": patch});
        self.done.insert(id.to_owned());
        let written = self.file.write_all(format!("{line}\n").as_bytes());
        written
            .and_then(|()| self.file.sync_data())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// `repositories` is an address or a folder, with each repository at `owner/name` or `owner__name`.
pub async fn predict(
    arena: &Arena,
    model: &Arc<dyn Model>,
    instance: &Instance,
    repositories: &str,
    predictions: &mut Predictions,
) -> Result<Prediction, Problem> {
    let instance_id = instance.instance_id.clone();
    arena.lay_out(&Files::new())?;
    let fetching =
        arena.cancel().run_until_cancelled(check_out(arena.root(), instance, repositories));
    match fetching.await.ok_or_else(Problem::interrupted)? {
        Err(problem) if problem.exit() == Exit::NotDone => {
            let error = Some(problem.message);
            return Ok(Prediction {
                instance_id,
                changed_files: None,
                effort: Effort::default(),
                error,
            });
        }
        other => other?,
    }
    let settings = &arena.project.settings;
    let (tests, context) = (settings.run.test_command.as_deref(), settings.context.auto_context);
    let attempt = arena.attempt(model, &instance.problem_statement, tests, context).await?;
    let (patch, files) = patch(arena.root(), &attempt.changes).context("cannot make the patch")?;
    // The harness makes a folder of this name.
    let name = model.info().model.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    predictions.add(&instance_id, &format!("snapcontext-{name}"), &patch)?;
    Ok(Prediction {
        instance_id,
        changed_files: Some(files),
        effort: attempt.effort,
        error: attempt.error,
    })
}

/// That one commit alone is fetched, since the later ones hold the answer.
async fn check_out(root: &Path, instance: &Instance, repositories: &str) -> Result<(), Problem> {
    let Instance { repo, base_commit, .. } = instance;
    let flat = Path::new(repositories).join(repo.replace('/', "__"));
    let source = match flat.is_dir() {
        true => flat.display().to_string(),
        false => format!("{}/{repo}", repositories.trim_end_matches('/')),
    };
    let steps: [&[&str]; 3] = [
        &["init", "--quiet"],
        &[
            "fetch",
            "--quiet",
            "--depth=1",
            "--no-tags",
            "--no-write-fetch-head",
            "--",
            &source,
            base_commit,
        ],
        &["checkout", "--quiet", "--detach", base_commit],
    ];
    for step in steps {
        let mut git = tokio::process::Command::new("git");
        git.args(["-c", "core.autocrlf=false"]).args(step).current_dir(root).stdin(Stdio::null());
        git.env("GIT_TERMINAL_PROMPT", "0").env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        let output = git.kill_on_drop(true).output().await.map_err(|error: io::Error| {
            Problem::usage(format!("cannot run git: {error}")).hint("install git")
        })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.lines().next().unwrap_or_default();
            return Err(Problem::failed(format!("cannot check out {repo}: {said}")));
        }
    }
    Ok(())
}

/// The changes to text files as `git apply` takes them, and the number of those files.
fn patch(root: &Path, changes: &[Change]) -> Result<(String, usize), git2::Error> {
    if changes.is_empty() {
        return Ok((String::new(), 0));
    }
    let repository = git2::Repository::open(root)?;
    let mut options = git2::DiffOptions::new();
    options.show_untracked_content(true).include_untracked(true).recurse_untracked_dirs(true);
    options.disable_pathspec_match(true).old_prefix("a/").new_prefix("b/");
    for change in changes {
        options.pathspec(&change.path);
    }
    let base = repository.head()?.peel_to_tree()?;
    let diff = repository.diff_tree_to_workdir(Some(&base), Some(&mut options))?;
    let mut parts = Vec::new();
    for at in 0..diff.deltas().len() {
        if let Some(mut part) = git2::Patch::from_diff(&diff, at)?
            && !part.delta().flags().is_binary()
        {
            parts.extend(String::from_utf8(part.to_buf()?.to_vec()));
        }
    }
    Ok((parts.concat(), parts.len()))
}
