//! Finds the emotion of each conversation turn, and the words that caused it.

pub mod analyzer;
pub mod cli;
pub mod codec;
pub mod dialogue;
pub mod event;
pub mod model;
pub mod watch;
