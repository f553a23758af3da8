//! What may run, and what may be seen.

mod redact;
mod secrets;

pub use redact::{REDACTION_MARKER, Redactor};
pub use secrets::Secrets;
