//! Model APIs behind one message type.
