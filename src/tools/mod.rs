//! The gate and the tools behind it.
