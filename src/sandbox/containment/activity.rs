//! What commands do after their call has returned. Only a supervisor can tell.

use std::path::PathBuf;

use super::Containment;

#[cfg(target_os = "linux")]
impl Containment {
    pub async fn take_written(&self) -> Vec<PathBuf> {
        let paths = self.ask_each(&crate::sandbox::protocol::Request::Written).await;
        paths.into_iter().map(PathBuf::from).collect()
    }

    pub async fn has_processes(&self) -> bool {
        !self.ask_each(&crate::sandbox::protocol::Request::Lingering).await.is_empty()
    }

    /// One that a command has stopped must not stop us.
    async fn ask_each(&self, request: &crate::sandbox::protocol::Request) -> Vec<String> {
        let mut answers = Vec::new();
        for link in self.live.as_ref().map(|live| live.enclosure.supervisors()).unwrap_or_default()
        {
            let answer = tokio::time::timeout(std::time::Duration::from_secs(5), link.ask(request));
            answers.extend(answer.await.into_iter().flatten().flatten());
        }
        answers
    }
}

#[cfg(not(target_os = "linux"))]
impl Containment {
    pub async fn take_written(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub async fn has_processes(&self) -> bool {
        false
    }
}
