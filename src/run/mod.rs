//! The only way in. A front end builds a [`RunRequest`], hands it to a [`Runner`], and renders the
//! events.
//!
//! Invariant: what a request means is decided here, the same for every front end: which model
//! answers, when it is done, and what is left behind.

mod connection;
mod learning;
mod lifecycle;
mod net_change;
mod request;
mod runner;
pub mod server_loop;
mod work;

pub use lifecycle::{enter, interruptible, open_by_hand, supervise};
pub use net_change::NetChange;
pub use request::{RunRequest, Strategy, Until};
pub use runner::{FrontEnd, Runner};
