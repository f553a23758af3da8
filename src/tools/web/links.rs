//! A link in the user's own words is what brings `web_fetch` into a conversation.

use std::sync::atomic::Ordering;

use crate::provider::ToolSpec;
use crate::session::has_link;
use crate::tools::Gate;

impl Gate {
    /// The tool that reads links, if the user has `said` one and it may be offered.
    pub fn offer_for_links<'a>(&self, mut said: impl Iterator<Item = &'a str>) -> Option<ToolSpec> {
        if !said.any(has_link) {
            return None;
        }
        self.session().turn.was_given_link.store(true, Ordering::Relaxed);
        self.offered().into_iter().find(|tool| tool.name == "web_fetch")
    }
}
