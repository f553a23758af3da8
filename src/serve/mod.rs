//! Front ends that other programs talk to.

pub mod access;
pub mod brain;
pub mod editor;
pub mod page;
pub mod rest;
