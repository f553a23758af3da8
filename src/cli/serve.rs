//! `snapcontext serve`

use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::common::{self, Common};
use super::flags::{Flags, ForQueue};
use super::reports::ServeReport;
use crate::config::{Home, Project, Trust};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::queue::{Options, Queue};
use crate::server::access::Site;
use crate::server::{Key, Root, SHORTEST_KEY, Setup};
use crate::{server, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Serve the web page and the API, on port 8000 (the default)
    #[arg(long)]
    web: bool,
    /// Serve the API alone, on port 8001
    #[arg(long)]
    api: bool,
    /// The address to listen on; any but loopback needs --workspace-root
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    host: String,
    /// 0 picks a free one
    #[arg(long)]
    port: Option<u16>,
    /// The folder that no task or path may leave [default: the project]
    #[arg(long, value_name = "DIR")]
    workspace_root: Option<PathBuf>,
    /// A host name to answer to, besides localhost and addresses
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// The key that callers must send [default: a generated one]
    #[arg(long, value_name = "KEY", env = "SNAPCONTEXT_API_KEY", hide_env_values = true)]
    token: Option<String>,
    /// Print the key, and exit
    #[arg(long)]
    show_key: bool,
    /// Replace the stored key, print the new one, and exit
    #[arg(long)]
    generate_key: bool,
    /// Tasks that may wait or run; more are refused with 429
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    queue_size: u16,
    #[command(flatten)]
    flags: Flags<ForQueue>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let home = Home::locate()?;
    if args.generate_key {
        Key::generate(&home)?;
        if args.token.is_some() {
            terminal::warn(
                "while --token or SNAPCONTEXT_API_KEY is given, the stored key is not used",
            );
        }
    }
    let key = Key::find(args.token.as_deref().filter(|_| !args.generate_key), &home)?;
    if args.generate_key || args.show_key {
        common.show(&ServeReport::Key(key.current().reveal()), key.current().reveal());
        return Ok(Exit::Done);
    }
    let root = Root::new(args.workspace_root.as_deref(), common.root()?, &home)?;
    let flags = common.with_switches(args.flags.layer());
    let mut options = Options::new(home, flags, common.trust(), terminal::warn);
    (options.capacity, options.bounds) = (args.queue_size.into(), Some(root.path().to_owned()));
    let project = options.project(root.project(), &serde_json::Map::new())?;
    project.warnings.iter().for_each(|warning| terminal::warn(warning));
    if args.workspace_root.is_some() {
        require_inside(&project, &root)?;
    }
    let with_page = args.web || !args.api;
    let serving = async {
        let stop = CancellationToken::new();
        terminal::cancel_on_signal(stop.clone());
        let port = args.port.unwrap_or(if with_page { 8000 } else { 8001 });
        let listener = listen(&args, port, &key, common.trust()).await?;
        let (address, queue) =
            (listener.local_addr()?, Queue::open("server", root.project(), options)?);
        let gateway = super::gateway::beside_the_server(&project, &queue, common)?;
        announce(address, with_page, &key, &root, common);
        let (site, never_asks) = (Site::new(address, &args.allow_host), common.auto);
        let notice = Arc::new(|text: String| terminal::notice(&text));
        let setup = Setup { queue, root, key, site, with_page, never_asks, notice };
        let outcome = server::serve(listener, setup, gateway.routes(), stop).await;
        gateway.close().await;
        outcome?;
        Ok(Exit::Done)
    };
    common::block_on(serving)?
}

fn require_inside(project: &Project, root: &Root) -> Result<(), Problem> {
    let is_outside = |it: &&PathBuf| !it.canonicalize().is_ok_and(|it| it.starts_with(root.path()));
    project.settings.run.add_dirs.iter().find(is_outside).map_or(Ok(()), |folder| {
        Err(Problem::usage(format!("{} is outside the workspace root", folder.display()))
            .hint("take it out of --add-dir and `add_dirs`"))
    })
}

async fn listen(args: &Args, port: u16, key: &Key, trust: Trust) -> Result<TcpListener, Problem> {
    let host = args.host.trim_matches(['[', ']']);
    let unusable = |cause: std::io::Error| {
        Problem::usage(format!("cannot listen on {host}, port {port}: {cause}"))
            .hint("choose another with --host or --port")
    };
    let mut found = tokio::net::lookup_host((host, port)).await.map_err(unusable)?;
    let address = found.next().ok_or_else(|| unusable(std::io::ErrorKind::NotFound.into()))?;
    if !address.ip().is_loopback() {
        if args.workspace_root.is_none() {
            return Err(Problem::usage(format!("other machines could reach {host}"))
                .hint("name the folder that they may work in with --workspace-root DIR"));
        }
        if key.current().reveal().len() < SHORTEST_KEY {
            return Err(Problem::usage(format!(
                "the key is shorter than {SHORTEST_KEY} characters"
            ))
            .hint("leave --token out, and run `snapcontext serve --generate-key`"));
        }
        if trust == Trust::ForThisRun {
            return Err(Problem::usage(
                "with --trust-project, a caller could add a hook and so run anything",
            )
            .hint("use `snapcontext trust`, which a change to the hooks or settings revokes"));
        }
        terminal::warn(
            "HTTP is not encrypted; beyond a network that you trust, add TLS or a tunnel",
        );
    }
    TcpListener::bind(address).await.map_err(unusable)
}

/// The key is kept out of a log: a link holds it only on a terminal, or with `--json`.
fn announce(mut address: SocketAddr, with_page: bool, key: &Key, root: &Root, common: &Common) {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    let (url, key) = (format!("http://{address}/"), key.current());
    let escaped: String = url::form_urlencoded::byte_serialize(key.reveal().as_bytes()).collect();
    let page = with_page.then(|| format!("{url}#key={escaped}"));
    let shown = page.as_ref().filter(|_| std::io::stdout().is_terminal()).unwrap_or(&url);
    let project = root.project().to_string_lossy();
    let text = format!("Serving {project} at {shown}");
    common
        .show(&ServeReport::Serving { url: &url, page: page.as_deref(), project: &project }, &text);
    terminal::progress("`snapcontext serve --show-key` prints the key. Ctrl-C stops the server.");
}
