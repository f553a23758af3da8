//! What lasts from one turn of a conversation to the next. A working copy has its own.

use std::sync::Arc;

use super::web::Web;
use super::{Background, Notice, Seen};
use crate::sandbox::Sandbox;

pub struct ConversationState {
    pub notice: Notice,
    pub sandbox: Arc<Sandbox>,
    pub background: Background,
    pub web: Web,
    /// The files that the model has been shown.
    pub(super) seen: Arc<Seen>,
}

impl ConversationState {
    pub(super) fn new(sandbox: Sandbox, notice: Notice) -> Arc<Self> {
        Arc::new(Self {
            notice,
            sandbox: Arc::new(sandbox),
            background: Background::default(),
            web: Web::default(),
            seen: Arc::default(),
        })
    }

    pub(super) async fn close(&self) {
        self.web.close().await;
        self.sandbox.shutdown().await;
    }
}
