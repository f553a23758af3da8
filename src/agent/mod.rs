//! The loop that reasons, calls tools and observes.
