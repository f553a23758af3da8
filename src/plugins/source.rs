//! Where a plugin comes from: a folder, an archive, a git repository or a name in the index.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::bundle::{Bundle, MOST_BYTES, inner_path};
use super::manifest::{check_name, is_name_letter};
use super::{archive, download, git, market, shipped};
use crate::config::Project;
use crate::platform::digest;
use crate::sandbox::without_logins;

const TIME_TO_DOWNLOAD: Duration = Duration::from_secs(300);
const ARCHIVE_ENDINGS: [&str; 4] = [".zip", ".tar.gz", ".tgz", ".tar"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// An absolute path, an address, `owner/repo` or a name. `#REVISION` may follow a repository.
    pub location: String,
    /// The plugin's folder within it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// What an archive must hash to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

pub(super) struct Fetched {
    pub bundle: Bundle,
    pub pin: String,
    /// Where it really came from, for people.
    pub origin: String,
}

impl Source {
    pub fn at(location: &str) -> Self {
        Self { location: location.into(), ..Self::default() }
    }

    /// What a person typed. Only here does a relative path mean the current folder.
    pub fn typed(text: &str) -> Self {
        let path = crate::platform::expand_home(text);
        let is_local = match check_name(text) {
            Ok(()) => super::manifest::FILES.iter().any(|name| path.join(name).exists()),
            Err(_) => path.exists(),
        };
        match path.canonicalize() {
            Ok(path) if is_local => Self::at(&path.to_string_lossy()),
            // Claude Code writes `name@marketplace`, and there is only one index here.
            _ => match text.split_once('@') {
                Some((name, index)) if check_name(name).and(check_name(index)).is_ok() => {
                    Self::at(name)
                }
                _ => Self::at(text),
            },
        }
    }

    /// Sandboxed commands may read the record, so it holds no password.
    pub(super) fn for_the_record(&self) -> Self {
        match self.location.starts_with("http") {
            true => Self { location: without_logins(&self.location), ..self.clone() },
            false => self.clone(),
        }
    }

    pub(super) async fn fetch(&self, project: &Project) -> Result<Fetched> {
        let name = &self.location;
        if check_name(name).is_err() {
            return self.fetch_direct(project, None).await;
        }
        ensure!(*self == Self::at(name), "a name takes neither --path nor --sha256");
        // An index cannot put other code behind the name of a plugin that is built in.
        if let Some(bundle) = shipped::example(name) {
            let (bundle, origin) = (bundle?, "this program".into());
            return Ok(Fetched { pin: format!("sha256:{}", bundle.digest()), bundle, origin });
        }
        let (listed, entry) = market::find(project, name).await?;
        listed.fetch_direct(project, Some(&entry)).await.with_context(|| listed.to_string())
    }

    /// `entry` is what an index says of the plugin.
    async fn fetch_direct(&self, project: &Project, entry: Option<&Value>) -> Result<Fetched> {
        let inner = inner_path(self.path.as_deref().unwrap_or_default());
        let inner = inner.context("the plugin's path must lie inside its source")?;
        let (bundle, pin) = match Place::of(&self.location)? {
            Place::Folder(_) | Place::Repository(..) if self.sha256.is_some() => {
                bail!("a checksum is for an archive; pin a repository with URL#COMMIT")
            }
            Place::Folder(folder) => {
                let bundle = Bundle::of_folder(&folder.join(inner), entry)?;
                let pin = format!("sha256:{}", bundle.digest());
                (bundle, pin)
            }
            Place::Repository(url, revision) => {
                let (bundle, commit) = git::fetch(&url, &revision, &inner).await?;
                (bundle.described_by(entry)?.plugin_at(Path::new(""))?, format!("commit:{commit}"))
            }
            Place::File(file) => {
                let size = fs::metadata(&file)?.len();
                ensure!(size <= MOST_BYTES, "it is larger than {} MiB", MOST_BYTES >> 20);
                self.unpack(&fs::read(file)?, &inner)?
            }
            Place::Download(url) => {
                let bytes = download::get(project, &url, MOST_BYTES, TIME_TO_DOWNLOAD).await?;
                self.unpack(&bytes, &inner)?
            }
        };
        Ok(Fetched { bundle, pin, origin: self.to_string() })
    }

    fn unpack(&self, bytes: &[u8], inner: &Path) -> Result<(Bundle, String)> {
        let found = digest::sha256(bytes);
        if let Some(wanted) = self.sha256.as_ref().filter(|it| !it.eq_ignore_ascii_case(&found)) {
            bail!("its checksum is {found}, and should be {wanted}");
        }
        Ok((archive::unpack(bytes)?.plugin_at(inner)?, format!("sha256:{found}")))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_logins(&self.location))?;
        self.path.iter().try_for_each(|path| write!(f, " ({path})"))
    }
}

enum Place {
    Folder(PathBuf),
    File(PathBuf),
    Download(Url),
    /// With the revision.
    Repository(String, String),
}

impl Place {
    fn of(location: &str) -> Result<Self> {
        let (address, revision) = location.rsplit_once('#').unwrap_or((location, "HEAD"));
        let repository = |url: &str| Ok(Self::Repository(url.into(), revision.into()));
        let path = Path::new(location);
        if path.is_absolute() || location.starts_with('.') {
            let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
            return match path {
                _ if path.is_file() => Ok(Self::File(path.into())),
                _ if path.is_dir() && !is_bare => Ok(Self::Folder(path.into())),
                _ if Path::new(address).is_dir() => repository(address),
                _ => bail!("there is no such file or folder"),
            };
        }
        if address.contains("://") {
            let url = Url::parse(address)?;
            download::require_privacy(&url)?;
            let is_archive = ARCHIVE_ENDINGS.iter().any(|ending| url.path().ends_with(ending));
            return match (is_archive, url.to_file_path()) {
                (false, _) => repository(address),
                (true, Ok(file)) if url.scheme() == "file" => Ok(Self::File(file)),
                (true, _) => Ok(Self::Download(url)),
            };
        }
        match address.split_once(':') {
            Some((login, _)) if login.contains('@') && !login.contains('/') => repository(address),
            _ if is_github_name(address) => repository(&format!("https://github.com/{address}")),
            _ => bail!("it is not a folder, an archive, a git address, owner/repo or a name"),
        }
    }
}

pub(super) fn is_github_name(text: &str) -> bool {
    text.split_once('/').is_some_and(|(owner, name)| {
        check_name(owner).is_ok()
            && !name.is_empty()
            && name.chars().all(|letter| is_name_letter(letter) || letter == '.')
            && !ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending))
    })
}
