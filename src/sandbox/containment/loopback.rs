//! Finds the servers that commands have started, and opens a way to them from the host.

use super::Containment;
use crate::sandbox::{BackendKind, Loopback};

#[cfg(target_os = "linux")]
impl Containment {
    pub async fn loopback(&self) -> Loopback {
        use crate::sandbox::protocol::Request;

        let Some(link) = self.link().await else { return Loopback::Shared };
        let ports = async { link?.ask(&Request::Listening).await }.await.unwrap_or_default();
        // A granted port listens inside too, but its server is the host's.
        let is_own = |port: &u16| !self.grants.contains(&crate::sandbox::Grant::Port(*port));
        Loopback::Own(ports.iter().filter_map(|port| port.parse().ok()).filter(is_own).collect())
    }

    pub async fn door(&mut self, port: u16) -> Result<u16, String> {
        let link = self.link().await.ok_or("the sandbox shares the host's ports")??;
        let (live, (_, scratch)) =
            self.live.as_mut().zip(self.scratch.as_ref()).ok_or("the sandbox is not running")?;
        live.ports.door(port, &link, scratch.shared()).await.map_err(|error| error.to_string())
    }

    /// The supervisor on the commands' loopback. `None` when that is the host's.
    async fn link(&self) -> Option<Result<crate::sandbox::link::Link, String>> {
        let Some((live, (_, scratch))) = self.live.as_ref().zip(self.scratch.as_ref()) else {
            return Some(Err("the sandbox is not running".into()));
        };
        let plan = super::plan(&self.site, &self.grants, &live.view, &live.guards, scratch, true);
        if plan.online && self.running() != Some(BackendKind::Image) {
            return None;
        }
        Some(live.enclosure.loopback(&plan).await)
    }
}

/// Seatbelt leaves commands on the host's loopback. A container's cannot be reached from here.
#[cfg(not(target_os = "linux"))]
impl Containment {
    pub async fn loopback(&self) -> Loopback {
        match self.running() {
            Some(BackendKind::Native) => Loopback::Shared,
            _ => Loopback::Own(Vec::new()),
        }
    }

    pub async fn door(&mut self, _port: u16) -> Result<u16, String> {
        Err("that needs Linux".into())
    }
}
