//! Input records to changes, or to dead letters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{slice, thread};

use anyhow::{Result, anyhow, ensure};

use super::bookmark::Note;
use super::client::plainly;
use super::message::{Partition, Received};
use super::pipeline::Flow;
use super::placement::Group;
use super::probe::{RETRY_AFTER, patiently};
use super::service::Service;
use super::worker::Parcel;
use crate::codec::{BadRecord, DecodeError, Decoder};
use crate::dialogue::Change;
use crate::observe::{Dependency, Fact};

const WARN_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Intake {
    service: Arc<Service>,
    group: Arc<Group>,
    decoder: Decoder,
    /// The topics that have given a turn.
    readable: BTreeSet<Arc<str>>,
    /// The dead letters of each partition of the others.
    unreadable: BTreeMap<Partition, u64>,
    latest_error: String,
    warned_at: Option<Instant>,
}

impl Intake {
    pub fn new(service: &Arc<Service>, group: &Arc<Group>, decoder: Decoder) -> Self {
        Self {
            service: service.clone(),
            group: group.clone(),
            decoder,
            readable: BTreeSet::new(),
            unreadable: BTreeMap::new(),
            latest_error: String::new(),
            warned_at: None,
        }
    }

    pub fn adopt(&mut self, partition: &Partition, note: Option<Note>) {
        match note {
            Some(Note::Readable) => drop(self.readable.insert(partition.topic.clone())),
            Some(Note::Unreadable(count)) => drop(self.unreadable.insert(partition.clone(), count)),
            Some(Note::Placed) | None => {}
        }
    }

    pub fn release(&mut self, partition: &Partition) {
        self.unreadable.remove(partition);
    }

    pub fn note(&self, partition: &Partition) -> Note {
        if self.readable.contains(&partition.topic) {
            return Note::Readable;
        }
        Note::Unreadable(self.unreadable.get(partition).copied().unwrap_or_default())
    }

    /// The changes, each with the record that it came from. Dead letters go in the parcel.
    pub fn read<'a>(
        &mut self,
        records: &'a [Received],
        flow: &Flow,
        parcel: &mut Parcel,
    ) -> Result<Vec<(&'a Received, Change)>> {
        let mut read = Vec::with_capacity(records.len());
        let mut has_letters = false;
        for record in records {
            parcel.facts.push(Fact::Read);
            let Some(value) = &record.message.value else {
                parcel.facts.push(Fact::Skipped("tombstone"));
                continue;
            };
            match self.decode(record, value, flow) {
                Some(Ok(changes)) if changes.is_empty() => parcel.facts.push(Fact::Skipped("ignored")),
                Some(Ok(changes)) => {
                    self.readable.insert(record.partition.topic.clone());
                    read.extend(changes.into_iter().map(|change| (record, change)));
                }
                Some(Err(bad)) => {
                    self.reject(record, &bad, parcel);
                    has_letters = true;
                }
                None => {
                    flow.roll_back();
                    return Ok(Vec::new());
                }
            }
        }
        if has_letters {
            self.ensure_readable()?;
        }
        Ok(read)
    }

    /// Waits out an outage of the schema registry, unless a rebalance or a shutdown is waiting too.
    fn decode(&mut self, record: &Received, value: &[u8], flow: &Flow) -> Option<Result<Vec<Change>, BadRecord>> {
        let health = &self.service.monitor.health;
        let mut pause = RETRY_AFTER;
        let decoded = loop {
            match record.decode(value, &mut self.decoder) {
                Ok(changes) => break Some(Ok(changes)),
                Err(DecodeError::Bad(bad)) => break Some(Err(bad)),
                Err(DecodeError::Outage(_)) if flow.is_draining() => break None,
                Err(DecodeError::Outage(why)) => {
                    health.set_outage(Dependency::Registry, Some(format!("cannot use the schema registry: {why}")))
                }
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(2));
        };
        health.set_outage(Dependency::Registry, None);
        decoded
    }

    fn reject(&mut self, record: &Received, bad: &BadRecord, parcel: &mut Parcel) {
        self.latest_error = format!("{}: {bad}", record.origin());
        if self.warned_at.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            self.warned_at = Some(Instant::now());
            tracing::warn!("dead letter from {} (no more are logged for {WARN_EVERY:?})", self.latest_error);
        }
        *self.unreadable.entry(record.partition.clone()).or_default() += 1;
        self.service.dead_letter(record.message.clone(), Some((&record.partition, record.offset)), bad, parcel);
    }

    /// Stops before a topic that the options do not fit is drained into the dead letters.
    fn ensure_readable(&mut self) -> Result<()> {
        let (limit, probe) = (self.service.settings.max_unreadable, &self.group.probe);
        for topic in &self.group.topics {
            let count: u64 = self.unreadable.iter().filter(|(it, _)| it.topic == *topic).map(|(_, count)| count).sum();
            if limit == 0 || count < limit || self.readable.contains(topic) {
                continue;
            }
            // Another instance may have had a turn from one of its partitions.
            let bookmarks = patiently(|| probe.committed(&probe.partitions(slice::from_ref(topic))?))
                .map_err(|error| anyhow!("cannot read the offsets of {topic}: {}", plainly(&error)))?;
            ensure!(
                bookmarks.values().any(|bookmark| bookmark.note == Some(Note::Readable)),
                "topic {topic} has given {count} unreadable records and never a turn (the latest, {}). Check \
                 --input-topic, --input-format and --mapping; if these records really are bad, raise --max-unreadable",
                self.latest_error
            );
            self.readable.insert(topic.clone());
        }
        Ok(())
    }
}
