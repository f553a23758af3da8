//! Each service's own commands.

use clap::Subcommand;

use super::setup::{self, Shared};
use crate::cli::common::{Common, block_on};
use crate::cli::reports::GatewayReport;
use crate::config::{Home, Layer};
use crate::gateway::{Account, Discord, GitHub, Service, Telegram};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;

#[derive(Subcommand)]
pub enum ServiceCommand {
    /// Set up the Discord gateway
    #[command(subcommand)]
    Discord(DiscordCommand),
    /// Set up the Telegram gateway
    #[command(subcommand)]
    Telegram(TelegramCommand),
    /// Set up the GitHub gateway
    #[command(subcommand)]
    Github(GithubCommand),
}

#[derive(Subcommand)]
pub enum DiscordCommand {
    /// Store the application's keys and who may use it
    Setup {
        /// From the application's General Information page
        #[arg(long, value_name = "HEX")]
        public_key: Option<String>,
        /// From the same page
        #[arg(long, value_name = "ID")]
        app_id: Option<String>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Show the settings, without their secrets
    Status,
    /// Replace the application's slash commands with ours
    RegisterCommands,
}

#[derive(Subcommand)]
pub enum TelegramCommand {
    /// Store the bot's token and who may use it
    Setup(Shared),
    /// Show the settings, without their secrets
    Status,
    /// Tell Telegram the webhook's address and secret
    RegisterWebhook,
}

#[derive(Subcommand)]
pub enum GithubCommand {
    /// Store the token, the webhook's secret and who may give commands
    Setup {
        /// The webhook's secret [default: a generated one]
        #[arg(long)]
        secret: Option<String>,
        /// [default: the one that the project's `origin` names]
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Show the settings, without their secrets
    Status,
    /// Add the webhook to the repository, or update it
    RegisterWebhook {
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
        #[arg(long, value_name = "URL")]
        webhook_url: Option<String>,
        #[arg(long)]
        secret: Option<String>,
    },
}

impl ServiceCommand {
    pub fn run(self, common: &Common) -> anyhow::Result<Exit> {
        let service = match self {
            Self::Discord(_) => Service::Discord,
            Self::Telegram(_) => Service::Telegram,
            Self::Github(_) => Service::Github,
        };
        let home = Home::locate()?;
        let account = || setup::load(service, &home);
        let registered = |url: String| {
            common.show(
                &GatewayReport::Webhook { ok: true, url: &url },
                &format!("{service} delivers to {url}"),
            );
        };
        let settings = || common.project(Layer::default()).map(|project| project.settings.model);
        match self {
            Self::Discord(DiscordCommand::Setup { public_key, app_id, shared }) => {
                let own = vec![("public_key", public_key), ("application_id", app_id)];
                setup::save(service, own, shared, &home, common)?;
            }
            Self::Telegram(TelegramCommand::Setup(shared)) => {
                setup::save(service, Vec::new(), shared, &home, common)?;
            }
            Self::Github(GithubCommand::Setup { secret, repo, shared }) => {
                let own = vec![("webhook_secret", secret), ("repository", repo)];
                setup::save(service, own, shared, &home, common)?;
            }
            Self::Discord(DiscordCommand::Status)
            | Self::Telegram(TelegramCommand::Status)
            | Self::Github(GithubCommand::Status) => setup::show(&account()?, common),
            Self::Discord(DiscordCommand::RegisterCommands) => {
                let count = block_on(Discord::new(account()?, &settings()?)?.register_commands())??;
                let text = format!("Discord knows the {count} commands.");
                common.show(&GatewayReport::Commands { ok: true, commands: count }, &text);
            }
            Self::Telegram(TelegramCommand::RegisterWebhook) => {
                registered(block_on(Telegram::new(account()?, &settings()?)?.register_webhook())??);
            }
            Self::Github(GithubCommand::RegisterWebhook { repo, webhook_url, secret }) => {
                let given = [
                    ("repository", repo),
                    ("webhook_url", webhook_url),
                    ("webhook_secret", secret),
                ];
                let github =
                    GitHub::new(with_flags(account()?, given)?, &common.root()?, &settings()?)?;
                registered(block_on(github.register_webhook())??);
            }
        }
        Ok(Exit::Done)
    }
}

fn with_flags(
    mut account: Account,
    given: [(&'static str, Option<String>); 3],
) -> Result<Account, Problem> {
    for (key, value) in given {
        account.set(key, &value.unwrap_or_default(), "the command line")?;
    }
    Ok(account)
}
