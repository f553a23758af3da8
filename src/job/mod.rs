//! What drives the loop.
