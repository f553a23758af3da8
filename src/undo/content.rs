//! The project's effective content at one moment, which is what a verdict is about.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::byproducts::ByProducts;
use super::journal::Journal;
use super::scan::Scan;
use crate::git::repo::Head;

pub struct Content {
    journal: Journal,
    scan: Scan,
    /// `None` without git, or before the first commit.
    pub head: Option<Head>,
}

/// How a test run left the project.
pub struct TestedTree {
    /// The SHA of the code that was tested.
    pub sha: String,
    /// What changed meanwhile, by-products aside.
    pub disturbed: Vec<String>,
}

impl Content {
    /// Fails when the files, or a repository that exists, cannot be read.
    pub fn read(root: &Path, data: &Path) -> Result<Self> {
        Self::of(Journal::new(root, data))
    }

    fn of(journal: Journal) -> Result<Self> {
        // A read-only state folder must not keep anyone from asking.
        let _hold = journal.hold().ok();
        let scan = Scan::for_verdict(&journal)?;
        let head = scan.head().map_err(|cause| anyhow!("git is unreadable: {cause}"))?;
        Ok(Self { journal, scan, head })
    }

    /// The git tree id of all bytes on disk but `.work/`, ignored files and by-products.
    pub fn sha(&self) -> Result<String> {
        let by_products = ByProducts::load(&self.journal)?;
        Ok(self.scan.tree.sha(&|path, file| by_products.covers(path, file)).to_string())
    }

    /// Call after the tests, on the content read before them. Remembers their by-products.
    pub fn after_tests(&self) -> Result<TestedTree> {
        let after = Self::of(self.journal.clone())?;
        let mut by_products = ByProducts::load(&self.journal)?;
        let disturbed = by_products.learn(&self.scan.tree, &after.scan.tree, self.scan.has_git());
        by_products.save(&self.journal)?;
        let tested = if disturbed.is_empty() { &after } else { self };
        Ok(TestedTree {
            sha: tested.sha()?,
            disturbed: disturbed.iter().map(|it| it.to_string()).collect(),
        })
    }
}
