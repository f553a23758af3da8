//! What lasts from one turn of a conversation to the next. A working copy has its own.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::web::Web;
use super::{Background, Notice, Seen};
use crate::sandbox::Sandbox;
use crate::undo::Meanwhile;

pub struct ConversationState {
    pub notice: Notice,
    pub sandbox: Arc<Sandbox>,
    pub background: Background,
    /// A command used `&`, so a process may be running that `background` does not know.
    pub left_running: AtomicBool,
    pub meanwhile: Mutex<Option<Meanwhile>>,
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
            left_running: AtomicBool::new(false),
            meanwhile: Mutex::default(),
            web: Web::default(),
            seen: Arc::default(),
        })
    }

    pub(super) async fn close(&self) {
        self.web.close().await;
        self.sandbox.shutdown().await;
    }
}
