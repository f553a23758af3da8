//! How the files of one project lie in another, when one's folder holds the other's.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Overlap {
    /// The other project is this subfolder of ours.
    Inner(PathBuf),
    /// Ours is this subfolder of the other.
    Outer(PathBuf),
}

impl Overlap {
    pub fn between(ours: &Path, other: &Path) -> Option<Self> {
        let inner = other.strip_prefix(ours).ok().map(|way| Self::Inner(way.to_owned()));
        let outer = ours.strip_prefix(other).ok().map(|way| Self::Outer(way.to_owned()));
        inner.xor(outer)
    }

    /// What the other project calls a path of ours, if it holds that too.
    pub fn translate(&self, path: &Path) -> Option<PathBuf> {
        match self {
            Self::Inner(way) => path.strip_prefix(way).ok().map(Path::to_owned),
            Self::Outer(way) => Some(way.join(path)),
        }
    }
}
