//! Finds the code that a task is about.
