//! One partition's state while it is restored, and the checks that it must pass before it is used.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use rdkafka::Offset;

use super::request::RestoreRequest;
use crate::analyzer::{Position, Shard};
use crate::kafka::offsets::CommittedOffset;
use crate::kafka::record::Partition;
use crate::state::{Entry, StateError, Storage};
use crate::stream::checkpoint::{Checkpoint, LocalState};
use crate::stream::context::Service;
use crate::stream::group::{Group, disagreement};
use crate::stream::offset_metadata::{OffsetMetadata, ReadStatus};
use crate::stream::runtime::processor::Restored;

/// A copy may be stale and its folder then be deleted. More failures mean that the disk or the changelog is at fault.
const MAX_RESTARTS: usize = 3;

/// A partition whose offsets are final.
pub struct Located {
    pub request: RestoreRequest,
    pub committed: Option<CommittedOffset>,
    /// Where it goes on, which differs from `committed` where there is none or input was lost.
    pub offset: CommittedOffset,
    pub changelog: Partition,
    /// The changelog's offsets, up to its high watermark.
    pub extent: Range<i64>,
    /// How often its copy on disk has been dropped in this restore.
    pub restarts: usize,
}

impl Located {
    /// Drops the copy on disk if that is what `error` blames, so that the whole changelog is read.
    /// The partition must then get its storage anew, since the folder of this one may be gone.
    fn start_over(self, storage: &Storage, error: anyhow::Error) -> Result<Self> {
        if self.restarts == MAX_RESTARTS || !matches!(error.downcast_ref(), Some(StateError::Damaged(_))) {
            return Err(error);
        }
        tracing::warn!("reading all of {}, since {}", self.changelog, error.root_cause());
        storage.discard()?;
        Ok(Self { restarts: self.restarts + 1, ..self })
    }
}

pub enum Opened {
    Reading(Box<PartitionRestore>),
    Discarded(Located),
}

pub struct PartitionRestore {
    pub located: Located,
    storage: Storage,
    shard: Shard,
    /// The latest checkpoint that was read, with its offset.
    checkpoint: Option<(Checkpoint, i64)>,
    started: Instant,
}

impl PartitionRestore {
    /// Goes on from the copy on disk where that may be of use.
    pub fn open(service: &Service, mut located: Located, storage: Storage) -> Result<Opened> {
        tracing::trace!("restoring {}", located.request.partition);
        let started = Instant::now();
        let is_in_reach = |shard: &Shard| shard.saved_at().is_none_or(|saved| located.extent.contains(&saved.offset));
        let opened = service.open_shard(&storage).and_then(|shard| Some(shard).filter(is_in_reach).ok_or_else(stale));
        located.request.progressed_at = Instant::now();
        Ok(match opened {
            Ok(shard) => Opened::Reading(Box::new(Self { located, storage, shard, checkpoint: None, started })),
            Err(error) => Opened::Discarded(located.start_over(&storage, error.into())?),
        })
    }

    /// A copy was saved at a checkpoint. That record is read again, so at least one checkpoint is there to verify it by.
    pub fn first_offset(&self) -> Offset {
        self.shard.saved_at().map_or(Offset::Beginning, |saved| Offset::Offset(saved.offset))
    }

    pub fn apply(&mut self, entry: &Entry, offset: i64) -> Result<()> {
        let applied = match Checkpoint::read(entry) {
            Some(read) => read.map(|read| self.checkpoint = read.map(|it| (it, offset))).map_err(Into::into),
            None => self.shard.restore(entry),
        };
        applied.with_context(|| format!("cannot restore the record at {}/{offset}", self.located.changelog))
    }

    /// A copy is stale if it came from another changelog of the same name. It is stale too if it is so old that
    /// compaction has dropped tombstones which it never saw, and it then holds more entries than the checkpoint counts.
    pub fn verify_and_save(&mut self) -> Result<()> {
        let checkpoint = self.checkpoint.as_ref();
        let position =
            checkpoint.and_then(|(it, offset)| Some(Position { changelog_id: it.changelog_id?, offset: *offset }));
        if let Some(saved) = self.shard.saved_at() {
            let is_same_changelog = position.is_some_and(|position| position.changelog_id == saved.changelog_id);
            ensure!(
                is_same_changelog && checkpoint.and_then(|(it, _)| it.entries) == Some(self.shard.entries()),
                stale()
            );
        }
        Ok(position.map_or(Ok(()), |position| self.shard.save(position))?)
    }

    pub fn start_over(self, error: anyhow::Error) -> Result<Located> {
        drop(self.shard);
        self.located.start_over(&self.storage, error)
    }

    pub fn complete(self, service: &Service, group: &Group) -> Result<()> {
        let Service { settings, layout, monitor, .. } = service;
        let checkpoint = self.checkpoint.as_ref().map(|(checkpoint, _)| checkpoint);
        if let Some(partitions) = checkpoint.map(|it| it.partitions).filter(|&it| it != layout.shards) {
            bail!(settings.topics.repartitioned(partitions, layout.shards));
        }
        if let Some(what) = self.mismatch(checkpoint, &group.name) {
            ensure!(settings.accept_offsets, disagreement(&what));
            tracing::warn!("{what}; going on, as --accept-offsets asks");
        }
        let (Located { request, offset, .. }, took) = (self.located, self.started.elapsed());
        tracing::trace!("restore over");
        monitor.metrics.restore_seconds.observe(took.as_secs_f64());
        if let live @ 1.. = self.shard.live_dialogues() {
            tracing::info!("restored {}: {live} dialogues in {took:.1?}", request.partition);
        }
        let changelog_id = checkpoint.and_then(|it| it.changelog_id).unwrap_or_else(|| fastrand::u64(..));
        let inputs = checkpoint.map_or(Some(Default::default()), |it| it.inputs.clone());
        let state = LocalState { shard: self.shard, storage: self.storage, changelog_id, inputs };
        request.complete(Restored { offset, state: Some(Box::new(state)) });
        Ok(())
    }

    /// The way in which the state does not belong to the committed offset, if there is one.
    fn mismatch(&self, stored: Option<&Checkpoint>, group: &str) -> Option<String> {
        let Located { request: RestoreRequest { partition, .. }, committed, changelog, .. } = &self.located;
        let Some(stored) = stored else {
            let status = committed.as_ref().and_then(OffsetMetadata::of).map(|metadata| metadata.status);
            let was_read = status.is_some_and(|status| status != ReadStatus::Placed);
            return was_read
                .then(|| format!("group {group} has read {partition}, yet its state in {changelog} is gone"));
        };
        let next = committed.as_ref().map(|offset| offset.next);
        if (&*stored.group, &*stored.topic) != (group, &partition.topic) {
            Some(format!("{changelog} holds the state of group {} on topic {}", stored.group, stored.topic))
        } else if next != Some(stored.next) {
            let at = next.map_or("has no offset".into(), |next| format!("is at {next}"));
            Some(format!("{changelog} holds state up to offset {} of {partition}, yet group {group} {at}", stored.next))
        } else {
            let lost = stored.dialogues.saturating_sub(self.shard.live_dialogues());
            (lost > 0).then(|| format!("the state of {lost} dialogues is gone from {changelog}"))
        }
    }
}

fn stale() -> StateError {
    StateError::Damaged("it does not match the changelog".into())
}
