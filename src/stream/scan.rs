//! Reads a topic's committed records up to where it ended when the reading began. It joins no group.

use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Message as _, Offset};

use super::client::{Witness, is_denial, plainly};
use super::message::{Partition, Received};
use super::probe::{Offsets, patiently};
use super::{Cluster, Connection};

const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

/// Gives `each` the origin and value of every record that was written at or after `since`.
pub fn read_topic(
    connection: &Connection,
    group: &str,
    topic: &Arc<str>,
    since: Option<Timestamp>,
    mut each: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let probe = Cluster::reach(connection, group, topic)?.probe;
    let partitions = (probe.partitions(slice::from_ref(topic)))
        .map_err(|error| anyhow!("cannot use topic {topic}: {}; check --output-prefix", plainly(&error)))?;
    let reader = connection.client(&[("group.id", group)], Witness::default())?;
    let from = since.map_or(Offset::Beginning, |since| Offset::Offset(since.as_millisecond().max(0)));
    let mut scan = patiently(|| {
        Scan::start(&reader, topic, &probe.offsets(&partitions, from)?, probe.offsets(&partitions, Offset::End)?)
    })
    .map_err(|error| anyhow!("cannot read {topic}: {}", plainly(&error)))?;
    while let Some(record) = scan.next()? {
        record.message.value.iter().try_for_each(|value| each(&record.origin(), value))?;
    }
    Ok(())
}

pub(super) struct Scan<'a> {
    reader: &'a BaseConsumer<Witness>,
    topic: Arc<str>,
    /// Of the partitions that have more to give.
    ends: Offsets,
}

impl<'a> Scan<'a> {
    /// A partition that `starts` lacks is not read.
    pub fn start(
        reader: &'a BaseConsumer<Witness>,
        topic: &Arc<str>,
        starts: &Offsets,
        mut ends: Offsets,
    ) -> KafkaResult<Self> {
        reader.assign(&Partition::list(starts.iter().map(|(it, &start)| (it, Offset::Offset(start))))?)?;
        ends.retain(|partition, _| starts.contains_key(partition));
        Ok(Self { reader, topic: topic.clone(), ends })
    }

    pub fn next(&mut self) -> Result<Option<Received>> {
        let (topic, mut heard_at) = (&self.topic, Instant::now());
        let partition = |index| Partition { topic: topic.clone(), index };
        while !self.ends.is_empty() {
            match self.reader.poll(Duration::from_secs(1)) {
                Some(Ok(record)) => {
                    let record = Received::new(partition(record.partition()), &record);
                    if self.ends.get(&record.partition).is_some_and(|&end| record.offset < end) {
                        return Ok(Some(record));
                    }
                    self.ends.remove(&record.partition);
                    heard_at = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(index))) => drop(self.ends.remove(&partition(index))),
                Some(Err(error)) if is_denial(&error) => bail!("cannot read {topic}: {}", plainly(&error)),
                _ => ensure!(heard_at.elapsed() < GIVE_UP_AFTER, "{topic} has stopped answering; try again"),
            }
        }
        Ok(None)
    }
}
