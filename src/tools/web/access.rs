//! Finds the addresses at which a site may be reached.
//!
//! Invariant: a name is looked up only once it is permitted, each address is then judged too, and
//! only those addresses are dialled.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use super::parse_url;
use crate::platform::locked::Locked;
use crate::policy::{Effect, Mode, Ruling, Site, Zone};
use crate::sandbox::Loopback;
use crate::session::{Session, WebRules};
use crate::tools::{ToolError, permission};

const TIME_TO_RESOLVE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Access(pub WebRules);

#[derive(Clone)]
pub struct Visit {
    pub site: Site,
    /// Where it answers, if it is the project's own server.
    pub own: Option<Vec<SocketAddr>>,
}

impl Visit {
    pub fn effect(&self, request: String, sends: bool) -> Effect {
        Effect::Web { site: self.site.clone(), is_own: self.own.is_some(), sends, request }
    }
}

impl Access {
    pub fn of(session: &Session) -> Self {
        let settings = &session.project.settings;
        let declared = settings.web.default_url.as_deref().and_then(|url| parse_url(url).ok());
        let declared = declared.filter(|(_, site)| site.zone() == Zone::Loopback);
        let mut own_ports = session.conversation.web.known.locked().own_ports.clone();
        own_ports.extend(declared.map(|(_, site)| site.port));
        Self(WebRules {
            permissions: session.permissions().clone(),
            sandbox: session.conversation.sandbox.clone(),
            is_local: settings.model.local,
            own_ports,
        })
    }

    /// Sends nothing anywhere.
    pub async fn visit(&self, site: Site) -> Result<Visit, ToolError> {
        let own = match site.zone() {
            Zone::Public if self.0.is_local => {
                return Err(ToolError::Refused(format!(
                    "--local allows only localhost and private addresses, and not {site}"
                )));
            }
            Zone::Loopback => self.own_server(site.port).await?,
            Zone::Public | Zone::Private | Zone::Forbidden => None,
        };
        Ok(Visit { site, own })
    }

    /// For a tool that is preparing, on the blocking pool.
    pub fn visit_now(&self, site: Site) -> Result<Visit, ToolError> {
        tokio::runtime::Handle::current().block_on(self.visit(site))
    }

    async fn own_server(&self, port: u16) -> Result<Option<Vec<SocketAddr>>, ToolError> {
        if matches!(self.0.sandbox.loopback().await, Loopback::Own(ports) if ports.contains(&port))
        {
            return Ok(Some(vec![self.0.sandbox.door(port).await?]));
        }
        Ok(self.0.own_ports.contains(&port).then(|| on_loopback(port)))
    }

    /// By the rules alone, as for what a page asks for by itself.
    pub fn ruling(&self, tool: &str, effect: &Effect) -> Ruling {
        self.0.permissions.decide(tool, effect, Mode::AcceptEdits)
    }

    /// With a session, its person is asked where a rule is missing.
    pub async fn require(
        &self,
        session: Option<&Session>,
        tool: &str,
        effect: &Effect,
    ) -> Result<(), ToolError> {
        if let Some(session) = session {
            return permission::obtain(session, tool, effect).await.map(drop);
        }
        match self.ruling(tool, effect) {
            Ruling::Allow => Ok(()),
            Ruling::Refuse(why) => Err(ToolError::Refused(why)),
            Ruling::Ask { always, .. } => Err(ToolError::Refused(match always.first() {
                Some(rule) => format!("it needs permission; {tool} asks for it (`{rule}`)"),
                None => format!("it needs permission; {tool} asks for it"),
            })),
        }
    }

    /// The addresses of a site that has been permitted by name.
    pub async fn addresses(
        &self,
        session: Option<&Session>,
        tool: &str,
        Visit { site, own }: &Visit,
    ) -> Result<Vec<SocketAddr>, ToolError> {
        let found: BTreeSet<SocketAddr> = match (own, site.address()) {
            (Some(own), _) => return Ok(own.clone()),
            (_, Some(address)) => return Ok(vec![(address, site.port).into()]),
            _ if site.zone() == Zone::Loopback => return Ok(on_loopback(site.port)),
            _ => tokio::time::timeout(TIME_TO_RESOLVE, tokio::net::lookup_host(site.to_string()))
                .await
                .ok()
                .and_then(Result::ok)
                .ok_or_else(|| ToolError::Failed(format!("the name of {site} cannot be resolved")))?
                .collect(),
        };
        for address in &found {
            let resolved = Visit { site: Site::at(address.ip(), site.port), own: None };
            let effect = resolved.effect(format!("{site} resolves to {address}"), false);
            // The name's permission covers a public address, unless a rule denies that.
            if Zone::of(address.ip()) != Zone::Public
                || matches!(self.ruling(tool, &effect), Ruling::Refuse(_))
            {
                self.require(session, tool, &effect).await?;
            }
        }
        Ok(found.into_iter().collect())
    }
}

pub fn on_loopback(port: u16) -> Vec<SocketAddr> {
    [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()]
        .map(|it| (it, port).into())
        .into()
}
