//! Snapshots, step commits and revert.
