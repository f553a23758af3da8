//! `snapcontext gateway`, and the `discord`, `telegram` and `github` commands.

mod services;
mod setup;

use std::net::IpAddr;
use std::sync::Arc;

use axum::routing::get;
use serde::Serialize;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use services::ServiceCommand;

use super::common::{self, Common};
use super::flags::{Flags, ForQueue};
use super::reports::GatewayReport;
use crate::config::{Home, Project};
use crate::gateway::{Account, Gateway, Service};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::queue::{Options, Queue};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    service: Option<ServiceCommand>,
    /// The address that webhooks arrive at, from your proxy or tunnel
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    host: IpAddr,
    /// 0 picks a free one
    #[arg(long, default_value_t = 8001)]
    port: u16,
    /// Ask Telegram for its updates, even if a webhook address is set
    #[arg(long)]
    poll: bool,
    #[command(flatten)]
    flags: Flags<ForQueue>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    if let Some(service) = args.service {
        return service.run(common);
    }
    let flags = common.with_switches(args.flags.layer());
    let project = common.project(flags.clone())?;
    let accounts = accounts(&project.home)?;
    let is_ready = |account: &&Account| account.missing().is_empty();
    let served: Vec<Service> = accounts.iter().filter(is_ready).map(|it| it.service).collect();
    if served.is_empty() {
        return Err(Problem::usage("no gateway is set up")
            .hint("run `snapcontext telegram setup`, `discord setup` or `github setup`")
            .into());
    }
    let options = Options::new(project.home.clone(), flags, common.trust(), terminal::warn);
    common::block_on(async {
        let stop = CancellationToken::new();
        terminal::cancel_on_signal(stop.clone());
        let queue = Queue::open("gateway", &project.root, options)?;
        let gateway = Gateway::open(&project, accounts, queue.clone(), common.auto);
        let serving = async {
            let gateway = gateway.as_ref().map_err(Problem::clone)?;
            serve(gateway, &served, &args, common).await
        };
        let outcome = stop.run_until_cancelled(serving).await;
        queue.close().await;
        gateway?.close().await;
        outcome.unwrap_or(Ok(())).map(|()| Exit::Done)
    })?
}

async fn serve(
    gateway: &Arc<Gateway>,
    served: &[Service],
    &Args { host, port, poll, .. }: &Args,
    common: &Common,
) -> anyhow::Result<()> {
    let polls = gateway.telegram().is_some_and(|telegram| poll || !telegram.has_webhook());
    let listener = match polls && served.len() == 1 {
        true => None,
        false => Some(TcpListener::bind((host, port)).await.map_err(|error| {
            Problem::usage(format!("cannot listen on {host}, port {port}: {error}"))
                .hint("choose another with --host or --port")
        })?),
    };
    if let Some(telegram) = gateway.telegram() {
        telegram.name().await?;
        if !polls {
            telegram.register_webhook().await?;
        }
    }
    let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
    let url = address.map(|address| format!("http://{address}"));
    let line = |service: &Service| match &url {
        Some(url) if !(polls && *service == Service::Telegram) => {
            format!("{service}: listening at {url}/webhook/{}\n", service.word())
        }
        _ => format!("{service}: polling\n"),
    };
    let report =
        GatewayReport::Serving { url: url.as_deref(), services: served, polls_telegram: polls };
    common.show(&report, &served.iter().map(line).collect::<String>());
    let health = || async { axum::Json(Health { state: "ok", service: "snapcontext" }) };
    let listening = async {
        let Some(listener) = listener else { return std::future::pending().await };
        let routes = gateway.routes().route("/health", get(health));
        crate::platform::inbound::serve(listener, routes, std::future::pending()).await
    };
    tokio::select! {
        ended = listening => Ok(ended?),
        Err(problem) = gateway.poll_telegram(), if polls => Err(problem.into()),
    }
}

/// The webhooks of `serve`, which share its queue.
pub fn beside_the_server(
    project: &Project,
    queue: &Queue,
    common: &Common,
) -> Result<Arc<Gateway>, Problem> {
    let open = |accounts| Gateway::open(project, accounts, queue.clone(), common.auto);
    accounts(&project.home).and_then(open).or_else(|problem| {
        terminal::warn(&format!("the webhooks are off: {problem}"));
        open(Vec::new())
    })
}

fn accounts(home: &Home) -> Result<Vec<Account>, Problem> {
    Service::ALL.into_iter().map(|service| setup::load(service, home)).collect()
}

/// The Spanish names are the Python tool's, which monitors still read.
#[derive(Serialize)]
struct Health {
    #[serde(rename = "estado")]
    state: &'static str,
    #[serde(rename = "servicio")]
    service: &'static str,
}
