//! What may run, and what may be seen.

mod effect;
mod redact;
mod secrets;

pub use effect::{Effect, Reach};
pub use redact::{REDACTION_MARKER, Redactor};
pub use secrets::Secrets;
