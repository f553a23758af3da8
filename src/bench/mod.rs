//! The benchmarks that users can run: the editor alone, the first request, the whole agent, SWE-bench,
//! and the time of each phase.

mod arena;
pub mod context;
pub mod deep;
pub mod demo;
mod flaws;
pub mod light;
pub mod phases;
pub mod swe;
mod tasks;

pub use arena::{Arena, Effort};
pub use tasks::{Suite, Task};
