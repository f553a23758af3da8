//! Work under a server's workspace root, where a caller chooses the folder.
//!
//! Invariant: that choice sheds no rule. A file keeps the secrets and prohibitions of every
//! project that holds it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{Layer, Overlap, Project, Trust, project_file};
use crate::platform::problem::Problem;
use crate::policy::RuleStore;
use crate::workspace::find_root;

pub(super) fn confine(project: &mut Project, bounds: &Path) -> Result<(), Problem> {
    let (root, home) = (&project.root, &project.home);
    let repository = find_root(root);
    // Git's objects hold every file of the repository, those outside the bounds too.
    project.settings.sandbox.hides_outer_repository = !repository.starts_with(bounds);
    let around =
        root.ancestors().filter(|it| it.starts_with(bounds) || it.starts_with(&repository));
    let mut others: BTreeSet<PathBuf> = around.map(Path::to_owned).collect();
    others.extend(projects_in(root));
    // A project without git or settings is known by its rules alone.
    let with_rules = RuleStore::of(home).saved()?.into_iter().filter_map(|rule| rule.project);
    others.extend(with_rules.filter(|it| it.starts_with(root) && it.is_dir()));
    for other in others {
        if let Some(overlap) = Overlap::between(root, &other) {
            if other.join(".git").exists() {
                project.warnings.extend(crate::session::claim_state(home, &other)?);
            }
            let other = Project::load(other, home.clone(), Layer::default(), Trust::AsSaved)?;
            project.overlapping.push((overlap, other));
        }
    }
    Ok(())
}

/// The repositories and the folders with settings. A repository is one project, so it is not searched.
fn projects_in(root: &Path) -> Vec<PathBuf> {
    let (mut found, mut waiting) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = waiting.pop() {
        let is_repository = folder.join(".git").exists();
        if !is_repository {
            let is_searched = |entry: &fs::DirEntry| {
                let name = entry.file_name();
                entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !name.to_string_lossy().starts_with('.')
                    && name != "node_modules"
            };
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            waiting.extend(entries.filter(is_searched).map(|entry| entry.path()));
        }
        if is_repository || project_file(&folder).exists() {
            found.push(folder);
        }
    }
    found
}
