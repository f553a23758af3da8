//! Tasks from Discord, Telegram and GitHub.
//!
//! Invariants: nothing is read from a delivery before its signature holds; nothing is done for
//! anyone but a listed user; and text that is not our own reaches a conversation only as a
//! [`Message`]'s body, which every service shows literally.

mod api;
mod checkout;
pub mod command;
mod discord;
mod dispatch;
mod github;
mod message;
mod report;
mod routes;
pub mod settings;
pub mod signature;
mod tasks;
mod telegram;
pub mod text;
mod watch;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinSet;

pub use discord::Discord;
pub use github::GitHub;
pub use settings::{Account, Service};
pub use telegram::Telegram;

use crate::config::Project;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::policy::Redactor;
use crate::queue::Queue;
use crate::terminal;
use checkout::Checkouts;
use message::{Message, Place, Slot};

/// How long the last messages get when the process is stopped. The next start sends the rest.
const TIME_TO_SAY_GOODBYE: Duration = Duration::from_secs(8);

pub struct Gateway {
    queue: Queue,
    root: PathBuf,
    /// As `--auto`: nobody is asked.
    is_auto: bool,
    discord: Option<Discord>,
    telegram: Option<Telegram>,
    github: Option<GitHub>,
    checkouts: Checkouts,
    redactor: Redactor,
    /// The keys of the latest deliveries. Those of tasks are in the queue too, and so on disk.
    seen: Mutex<VecDeque<String>>,
    errands: Mutex<JoinSet<()>>,
}

impl Gateway {
    /// Serves those of `accounts` that are set up, and goes on with the tasks of an earlier start.
    pub fn open(
        project: &Project,
        accounts: Vec<Account>,
        queue: Queue,
        is_auto: bool,
    ) -> Result<Arc<Self>, Problem> {
        let mut secrets = project.secret_values();
        secrets.extend(accounts.iter().flat_map(Account::secrets));
        let mut gateway = Self {
            queue,
            root: project.root.clone(),
            is_auto,
            discord: None,
            telegram: None,
            github: None,
            checkouts: Checkouts::of(project),
            redactor: Redactor::new(secrets),
            seen: Mutex::default(),
            errands: Mutex::default(),
        };
        let settings = &project.settings.model;
        for account in accounts.into_iter().filter(|account| account.missing().is_empty()) {
            account.caution().inspect(|caution| terminal::warn(caution));
            match account.service {
                Service::Discord => gateway.discord = Some(Discord::new(account, settings)?),
                Service::Telegram => gateway.telegram = Some(Telegram::new(account, settings)?),
                Service::Github => {
                    gateway.github = Some(GitHub::new(account, &project.root, settings)?)
                }
            }
        }
        let gateway = Arc::new(gateway);
        gateway.resume()?;
        Ok(gateway)
    }

    pub fn telegram(&self) -> Option<&Telegram> {
        self.telegram.as_ref()
    }

    /// Interrupts what runs, and tells its conversations.
    pub async fn close(&self) {
        self.queue.close().await;
        let mut errands = std::mem::take(&mut *self.errands.locked());
        let finishing = async { while errands.join_next().await.is_some() {} };
        tokio::time::timeout(TIME_TO_SAY_GOODBYE, finishing).await.log_error();
    }

    fn account(&self, service: Service) -> Option<&Account> {
        match service {
            Service::Discord => self.discord.as_ref().map(|it| &it.account),
            Service::Telegram => self.telegram.as_ref().map(|it| &it.account),
            Service::Github => self.github.as_ref().map(|it| &it.account),
        }
    }

    fn github(&self) -> Result<&GitHub, Problem> {
        self.github.as_ref().ok_or_else(|| Service::Github.not_set_up())
    }

    /// The only way out. Returns the message's id; a failure is also told on the terminal.
    async fn send(&self, place: &Place, slot: Slot<'_>, message: Message) -> Option<String> {
        let sending = async {
            let message = message.made_safe(&self.redactor, place.service)?;
            match (place.service, &self.discord, &self.telegram, &self.github) {
                (Service::Discord, Some(it), ..) => it.send(place, slot, &message).await,
                (Service::Telegram, _, Some(it), _) => it.send(place, slot, &message).await,
                (Service::Github, .., Some(it)) => it.send(place, slot, &message).await,
                (service, ..) => Err(service.not_set_up()),
            }
        };
        sending.await.inspect_err(|problem| terminal::warn(&format!("not sent: {problem}"))).ok()
    }

    fn spawn(&self, errand: impl Future<Output = ()> + Send + 'static) {
        let mut errands = self.errands.locked();
        while errands.try_join_next().is_some() {}
        errands.spawn(errand);
    }
}
