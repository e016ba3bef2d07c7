//! The second step of a restore: reads the changelogs of all partitions that are being restored, with one consumer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_channel::Receiver;
use itertools::Itertools;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message as _, Offset};

use super::partition::{Located, Opened, PartitionRestore};
use crate::kafka::error::{error_text, is_denial, skips_records};
use crate::kafka::metadata::{Reader, list_offsets};
use crate::kafka::record::Partition;
use crate::state::Entry;
use crate::stream::context::Service;
use crate::stream::group::Group;

/// How long it reads before it looks for new requests, and for those that were called off.
const READ_FOR: Duration = Duration::from_millis(100);

pub struct ChangelogReader {
    service: Arc<Service>,
    group: Arc<Group>,
    reader: Arc<Reader>,
    /// Those whose changelog or file cannot be read yet.
    waiting: Vec<Located>,
    /// By the partition's number.
    reading: BTreeMap<i32, PartitionRestore>,
}

impl ChangelogReader {
    pub fn new(service: &Arc<Service>, group: &Arc<Group>) -> Result<Self> {
        let reader = service.reader(&group.name)?;
        Ok(Self {
            service: service.clone(),
            group: group.clone(),
            reader,
            waiting: Vec::new(),
            reading: BTreeMap::new(),
        })
    }

    pub fn run(mut self, incoming: &Receiver<Located>) -> Result<()> {
        loop {
            if self.waiting.is_empty() && self.reading.is_empty() {
                match incoming.recv_timeout(Duration::from_secs(1)) {
                    Ok(located) => self.waiting.push(located),
                    Err(error) if error.is_disconnected() => return Ok(()),
                    Err(_) => {}
                }
            }
            self.waiting.extend(incoming.try_iter());
            self.drop_unwanted()?;
            self.start_waiting()?;
            self.read()?;
            let reading = self.reading.values_mut().map(|restore| &mut restore.located);
            self.waiting.iter_mut().chain(reading).try_for_each(|it| it.request.ensure_progress(&self.service))?;
        }
    }

    fn drop_unwanted(&mut self) -> Result<()> {
        self.waiting.retain(|located| located.request.is_wanted());
        let unwanted = self.reading.iter().filter(|(_, restore)| !restore.located.request.is_wanted());
        unwanted.map(|(&index, _)| index).collect_vec().into_iter().try_for_each(|index| self.stop(index).map(drop))
    }

    fn start_waiting(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        // This consumer reads no further than the first open transaction. A writer that died may have left one, with
        // committed state behind it, so a partition waits until the broker has aborted that.
        let changelogs = self.waiting.iter().map(|located| located.changelog.clone()).collect_vec();
        let readable = match list_offsets(&self.reader, &changelogs, Offset::End) {
            Err(error) if is_denial(&error) => bail!("cannot read {}: {}", changelogs[0].topic, error_text(&error)),
            answer => answer.unwrap_or_default(),
        };
        for located in std::mem::take(&mut self.waiting) {
            let is_readable = readable.get(&located.changelog).is_some_and(|&end| end >= located.extent.end);
            match if is_readable { self.service.storage(located.changelog.index)? } else { None } {
                Some(storage) => match PartitionRestore::open(&self.service, located, storage)? {
                    Opened::Reading(restore) => self.start(*restore)?,
                    Opened::Discarded(located) => self.waiting.push(located),
                },
                None => self.waiting.push(located),
            }
        }
        Ok(())
    }

    fn start(&mut self, restore: PartitionRestore) -> Result<()> {
        let Located { changelog, extent, .. } = &restore.located;
        if extent.is_empty() {
            return self.finish(restore);
        }
        self.reader.incremental_assign(&Partition::list([(changelog, restore.first_offset())])?)?;
        self.reading.insert(changelog.index, restore);
        Ok(())
    }

    fn stop(&mut self, index: i32) -> Result<Option<PartitionRestore>> {
        let Some(restore) = self.reading.remove(&index) else { return Ok(None) };
        self.reader.incremental_unassign(&Partition::list([(&restore.located.changelog, Offset::Invalid)])?)?;
        Ok(Some(restore))
    }

    fn read(&mut self) -> Result<()> {
        let (reader, started) = (self.reader.clone(), Instant::now());
        let mut has_read = false;
        while let Some(left) = READ_FOR.checked_sub(started.elapsed()) {
            match reader.poll(left) {
                Some(Ok(record)) => {
                    has_read = true;
                    let Some(restore) = self.reading.get_mut(&record.partition()) else { continue };
                    let entry =
                        Entry { key: record.key().unwrap_or_default().into(), value: record.payload().map(Vec::from) };
                    self.service.monitor.metrics.restored_records.inc();
                    if let Err(error) = restore.apply(&entry, record.offset())
                        && let Some(restore) = self.stop(record.partition())?
                    {
                        self.waiting.push(restore.start_over(error)?);
                    }
                }
                // Compaction and markers leave gaps in the offsets, so only the broker can say where the end is.
                Some(Err(KafkaError::PartitionEOF(index))) => {
                    self.stop(index)?.map_or(Ok(()), |restore| self.finish(restore))?;
                }
                Some(Err(error))
                    if is_denial(&error)
                        || skips_records(&error)
                        || error.rdkafka_error_code() == Some(Code::AutoOffsetReset) =>
                {
                    bail!("cannot read {}: {}", self.service.settings.topics.state(), error_text(&error));
                }
                _ => {}
            }
        }
        if has_read {
            self.reading.values_mut().for_each(|restore| restore.located.request.progressed_at = Instant::now());
        }
        Ok(())
    }

    fn finish(&mut self, mut restore: PartitionRestore) -> Result<()> {
        match restore.verify_and_save() {
            Ok(()) => restore.complete(&self.service, &self.group),
            Err(error) => restore.start_over(error).map(|located| self.waiting.push(located)),
        }
    }
}
