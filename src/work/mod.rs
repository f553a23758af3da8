//! Verdicts and work documents.
