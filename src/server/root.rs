//! The folder that no caller's path can leave.

use std::path::{Path, PathBuf};

use super::error::ApiError;
use crate::config::Home;
use crate::platform::problem::Problem;
use crate::workspace::{Located, Workspace, find_root};

const TOO_WIDE: [&str; 3] = ["/home", "/root", "/Users"];

pub struct Root {
    workspace: Workspace,
    /// What the page shows, and where a task works unless it names a folder.
    project: PathBuf,
    /// A named root that is no repository holds projects, and is not one.
    holds_projects: bool,
    state: PathBuf,
}

impl Root {
    /// `named` is `--workspace-root`. A project outside it gives way to it.
    pub fn new(named: Option<&Path>, project: PathBuf, home: &Home) -> Result<Self, Problem> {
        let given = named.unwrap_or(&project);
        let refused = |why: &str| {
            Problem::usage(format!("{} cannot be served: {why}", given.display()))
                .hint("start in a project, or give --workspace-root a folder of projects")
        };
        let root = given.canonicalize().ok().filter(|root| root.is_dir());
        let root = root.ok_or_else(|| refused("there is no such folder"))?;
        let users = std::env::home_dir().and_then(|folder| folder.canonicalize().ok());
        if root.parent().is_none()
            || TOO_WIDE.iter().any(|wide| root == Path::new(wide))
            || users.is_some_and(|folder| folder.starts_with(&root))
        {
            return Err(refused("it is or holds a home folder"));
        }
        let project = if project.starts_with(&root) { project } else { root.clone() };
        Ok(Self {
            holds_projects: named.is_some() && project == root && !root.join(".git").exists(),
            workspace: Workspace::open(&root, &[])?,
            state: home.path().canonicalize().unwrap_or_else(|_| home.path().to_owned()),
            project,
        })
    }

    pub fn path(&self) -> &Path {
        self.workspace.root()
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    /// A path from the project's folder. It need not exist.
    pub(super) fn locate(&self, path: &str) -> Result<Located, ApiError> {
        if path.contains('\0') || path.len() > 4096 {
            return Err(ApiError::invalid("that is not a path"));
        }
        let found = self.workspace.locate_writable(self.project.join(path));
        let outside = |_| ApiError::forbidden(format!("{path} is outside the workspace root"));
        let found = found.map_err(outside)?;
        if found.is_protected() || found.path().starts_with(&self.state) {
            return Err(ApiError::forbidden(format!("{path} belongs to git or to snapcontext")));
        }
        Ok(found)
    }

    /// The project that holds a folder, and the way from one to the other. Rules and settings are
    /// a project's, so a subfolder must not count as a project without any.
    pub(super) fn project_of(&self, directory: &str) -> Result<(PathBuf, PathBuf), ApiError> {
        let folder = self.locate(directory)?.path().to_owned();
        if !folder.is_dir() {
            return Err(ApiError::invalid(format!("there is no folder {directory}")));
        }
        let repository = find_root(&folder);
        let project = match folder.starts_with(&self.project) && !self.holds_projects {
            true => self.project.clone(),
            false if repository.starts_with(self.path()) => repository,
            false => folder.clone(),
        };
        let inside = folder.strip_prefix(&project).unwrap_or(Path::new("")).to_owned();
        Ok((project, inside))
    }
}
