//! Git's settings as the installed git reads them. libgit2 passes over some includes, such as
//! `hasconfig:`, so it is asked only where there is no git.

use std::path::{Path, PathBuf};

use git2::{ConfigLevel, Repository};

use super::repo;

pub struct Settings {
    all: Vec<Setting>,
    pub are_gits_own: bool,
}

pub struct Setting {
    /// Its section and name are in lower case.
    pub key: String,
    pub value: String,
    /// As opposed to the user's or the system's.
    pub is_the_repositorys: bool,
}

impl Settings {
    pub fn of(repository: &Repository, top: &Path) -> Self {
        let of_library =
            || Self { all: from_library(repository).unwrap_or_default(), are_gits_own: false };
        Self::of_git(top).unwrap_or_else(of_library)
    }

    pub fn of_git(top: &Path) -> Option<Self> {
        Some(Self { all: from_git(top)?, are_gits_own: true })
    }

    /// Later ones win.
    pub fn all(&self) -> &[Setting] {
        &self.all
    }

    pub fn find(&self, key: &str) -> Option<&Setting> {
        self.all.iter().rfind(|setting| setting.key.eq_ignore_ascii_case(key))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.find(key).map(|setting| setting.value.as_str())
    }

    pub fn switch(&self, key: &str) -> Option<bool> {
        git2::Config::parse_bool(self.text(key)?).ok()
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        let text = self.text(key)?;
        let in_home = text.strip_prefix("~/").zip(std::env::home_dir());
        Some(in_home.map_or_else(|| text.into(), |(rest, home)| home.join(rest)))
    }
}

fn from_git(top: &Path) -> Option<Vec<Setting>> {
    let listing = repo::git(top, &["config", "--list", "--show-scope", "-z"])?;
    let listing = String::from_utf8_lossy(&listing);
    let mut fields = listing.split('\0');
    let mut settings = Vec::new();
    while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        let is_the_repositorys = matches!(scope, "local" | "worktree");
        settings.push(Setting { key: key.into(), value: value.into(), is_the_repositorys });
    }
    settings.truncate(settings.len().saturating_sub(repo::SWITCHED_OFF.len()));
    Some(settings)
}

fn from_library(repository: &Repository) -> Option<Vec<Setting>> {
    let config = repository.config().ok()?;
    let mut settings = Vec::new();
    let listed = config.entries(None).ok()?.for_each(|entry| {
        let value = if entry.has_value() { entry.value_bytes() } else { b"true" };
        settings.push(Setting {
            key: String::from_utf8_lossy(entry.name_bytes()).into(),
            value: String::from_utf8_lossy(value).into(),
            is_the_repositorys: matches!(entry.level(), ConfigLevel::Local | ConfigLevel::Worktree),
        });
    });
    listed.ok().map(|()| settings)
}
