//! What may run, and what may be seen.
