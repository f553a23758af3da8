//! Drives the real executable, a module per capability.
