//! Verdicts and the `.work` documents.

mod document;
mod error;
mod fields;
mod item;
mod record;
mod template;

pub use error::WorkError;
pub use fields::Update;
pub use item::{Authority, Item};
pub use template::Mandate;
