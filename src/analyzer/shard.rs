//! The state that one partition owns.

use super::Settings;
use crate::dialogue::{Entry, Limits, Store, UnreadableEntry};

/// The partition's number; 0 where the input is a file.
pub type ShardId = i32;

#[derive(Debug)]
pub struct Shard {
    pub(super) dialogues: Store,
}

impl Shard {
    /// One of `count` shards, counted over all instances. Each has an equal share of the memory
    /// budget, so what it evicts does not depend on which others it runs beside.
    pub fn new(settings: &Settings, count: usize) -> Self {
        Self { dialogues: Store::new(Limits { bytes: settings.limits.bytes / count, ..settings.limits }) }
    }

    pub fn restore(&mut self, entry: &Entry) -> Result<(), UnreadableEntry> {
        self.dialogues.restore(entry)
    }

    pub fn live_dialogues(&self) -> usize {
        self.dialogues.live_dialogues()
    }

    /// An estimate of the resident bytes.
    pub fn weight(&self) -> usize {
        self.dialogues.weight()
    }

    pub(super) fn changelog(&mut self) -> impl Iterator<Item = Entry> {
        self.dialogues.changelog()
    }
}
