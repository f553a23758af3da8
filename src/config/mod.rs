//! Typed settings and their layers.

mod home;

pub use home::{Home, write_private};
