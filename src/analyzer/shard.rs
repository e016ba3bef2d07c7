//! The state that one partition owns.

use super::Settings;
use crate::dialogue::{Entry, Limits, Store, UnreadableEntry};
use crate::watch::Watch;

/// Watch keeps to one part in this many of the budget. What it holds depends on the model's
/// answers, which come a batch late, so a shared budget would make evictions depend on batching.
const WATCH_PART: usize = 7;

/// The partition's number; 0 where the input is a file.
pub type ShardId = i32;

#[derive(Debug)]
pub struct Shard {
    pub(super) dialogues: Store,
    pub(super) watch: Watch,
}

impl Shard {
    /// One of `count` shards, counted over all instances. Each has an equal share of the memory
    /// budget, so what it evicts does not depend on which others it runs beside.
    pub fn new(settings: &Settings, count: usize) -> Self {
        let bytes = settings.limits.bytes / count;
        let within = |bytes| Limits { bytes, ..settings.limits };
        Self {
            dialogues: Store::new(within(bytes - bytes / WATCH_PART)),
            watch: Watch::new(settings.watch.clone(), within(bytes / WATCH_PART)),
        }
    }

    pub fn restore(&mut self, entry: &Entry) -> Result<(), UnreadableEntry> {
        if self.watch.restore(entry)? { Ok(()) } else { self.dialogues.restore(entry) }
    }

    pub fn live_dialogues(&self) -> usize {
        self.dialogues.live_dialogues()
    }

    /// An estimate of the resident bytes.
    pub fn weight(&self) -> usize {
        self.dialogues.weight() + self.watch.weight()
    }

    pub(super) fn changelog(&mut self) -> impl Iterator<Item = Entry> {
        self.dialogues.changelog().chain(self.watch.changelog())
    }
}
