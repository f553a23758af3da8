//! What may run, and what may be seen.

mod command;
mod effect;
mod permissions;
mod redact;
mod secrets;
mod site;

pub use command::{
    Call, Decision, GitCall, Joint, Scope, Step, allowlist_warning, classify, direct_steps,
};
pub use effect::{Effect, Reach};
pub use permissions::{Mode, Permissions, Rule, RuleStore, Ruling, Stance};
pub use redact::{REDACTION_MARKER, Redactor};
pub use secrets::Secrets;
pub use site::{Site, Zone, is_loopback};
