//! The server's key: where it comes from, and what follows when it is replaced.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Context;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::Setup;
use super::access::Credential;
use crate::config::{Home, parse_object, read_text};
use crate::platform::atomic::write_private;
use crate::platform::digest;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;

/// On any address but loopback.
pub const SHORTEST_KEY: usize = 32;
/// Where the Python tool kept it.
const SETTING: &str = "api_key";

pub struct Key {
    /// `None` for a key that was given on the command line or in the environment.
    stored_in: Option<Home>,
    /// With the token that is cancelled when it is replaced.
    current: Mutex<(Credential, CancellationToken)>,
}

impl Key {
    /// `given`, else the one in config.json, else our own file, which is made on first use.
    pub fn find(given: Option<&str>, home: &Home) -> Result<Self, Problem> {
        let (credential, stored_in) = match given.and_then(Credential::given) {
            Some(given) => (given, None),
            None => (stored(home)?, Some(home.clone())),
        };
        Ok(Self { stored_in, current: Mutex::new((credential, CancellationToken::new())) })
    }

    /// Replaces the stored key, wherever that is.
    pub fn generate(home: &Home) -> anyhow::Result<()> {
        let secret = digest::random(32)?;
        if configured(&settings(home)?).is_some() {
            return Ok(home.update_config(|stored| {
                stored.insert(SETTING.into(), secret.into());
                Ok(())
            })?);
        }
        let file = home.server_key_file();
        write_private(&file, format!("{secret}\n").as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))
    }

    pub fn current(&self) -> Credential {
        self.lock().0.clone()
    }

    pub(super) fn replaced(&self) -> CancellationToken {
        self.lock().1.clone()
    }

    fn lock(&self) -> MutexGuard<'_, (Credential, CancellationToken)> {
        self.current.locked()
    }
}

/// Whoever had the old key loses their streams, and their tasks are cancelled.
pub(super) async fn watch(Setup { key, queue, notice, .. }: &Setup) {
    let Some(home) = &key.stored_in else { return std::future::pending().await };
    let mut turned_down = None;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let is_new = |new: &Credential| !key.current().admits(new.reveal());
        let Some(new) = stored(home).ok().filter(is_new) else { continue };
        if new.reveal().len() < SHORTEST_KEY {
            if turned_down.replace(new.clone()).is_none_or(|last| !last.admits(new.reveal())) {
                notice(format!(
                    "the new key has under {SHORTEST_KEY} characters, so the old one still holds; \
                     run `snapcontext serve --generate-key`"
                ));
            }
            continue;
        }
        std::mem::replace(&mut *key.lock(), (new, CancellationToken::new())).1.cancel();
        for task in queue.list(usize::MAX).unwrap_or_default() {
            queue.cancel(&task.id).log_error();
        }
        notice("the key was replaced, so every unfinished task is cancelled".into());
    }
}

fn stored(home: &Home) -> Result<Credential, Problem> {
    configured(&settings(home)?).map_or_else(|| Credential::stored_in(&home.server_key_file()), Ok)
}

fn configured(settings: &Map<String, Value>) -> Option<Credential> {
    Credential::given(settings.get(SETTING)?.as_str()?)
}

fn settings(home: &Home) -> Result<Map<String, Value>, Problem> {
    parse_object(&home.config_file(), &read_text(&home.config_file())?.unwrap_or_default())
}
