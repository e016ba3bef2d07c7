//! Feeds dead letters back in, each once.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message as _, Offset};

use super::bookmark::{Bookmark, Bookmarks};
use super::client::{Witness, is_denial, plainly};
use super::message::{Outgoing, Partition, Received};
use super::outbox::Outbox;
use super::probe::{self, patiently};
use super::{Cluster, Connection, Layout, dead_letter};

const TRANSACTION_BYTES: usize = 1 << 20;
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

pub struct Replay {
    pub connection: Connection,
    /// Its offsets remember which letters have been replayed.
    pub group: String,
    pub dead_letters: Arc<str>,
    /// `None` sends each letter to the partition that it came from.
    pub to: Option<Arc<str>>,
}

#[derive(Debug, Default)]
pub struct Replayed {
    pub sent: u64,
    /// Letters that were cut to fit, or that hold no input record.
    pub skipped: u64,
}

impl Replay {
    /// Ends at the letters that were there when it began, so those that fail again wait for the next run.
    pub fn run(&self) -> Result<Replayed> {
        let topic = &self.dead_letters;
        let cluster = Cluster::reach(&self.connection, &self.group, topic)?;
        for topic in self.to.iter().chain([topic]) {
            (cluster.probe.partitions(slice::from_ref(topic)))
                .map_err(|error| anyhow!("cannot use topic {topic}: {}; check its name", plainly(&error)))?;
        }
        // The id is the same for every run, so a second run fences the first and cannot repeat it.
        let outbox = Outbox::new(&self.connection, &Layout::unchecked(0), Some(&self.group))?;
        let reader: BaseConsumer<Witness> = self.connection.client(&[("group.id", &self.group)], Witness::default())?;
        let (ends, mut unfinished) = patiently(|| {
            let partitions = cluster.probe.partitions(slice::from_ref(topic))?;
            let (done, ends) =
                (probe::committed(&reader, &partitions)?, cluster.probe.offsets(&partitions, Offset::End)?);
            let mut starts = cluster.probe.offsets(&partitions, Offset::Beginning)?;
            for (partition, start) in &mut starts {
                *start = done
                    .get(partition)
                    .map(|it| it.next)
                    .filter(|&next| next <= ends[partition])
                    .unwrap_or(0)
                    .max(*start);
            }
            reader.assign(&Partition::list(starts.iter().map(|(it, &start)| (it, Offset::Offset(start))))?)?;
            Ok((ends, partitions.iter().map(|partition| partition.index).collect::<BTreeSet<_>>()))
        })
        .map_err(|error| anyhow!("cannot read {topic} in group {}: {}", self.group, plainly(&error)))?;

        let (mut replayed, mut heard_at) = (Replayed::default(), Instant::now());
        let (mut records, mut bookmarks, mut bytes) = (Vec::new(), Bookmarks::new(), 0);
        while !unfinished.is_empty() {
            match reader.poll(Duration::from_secs(1)) {
                Some(Ok(letter)) => {
                    heard_at = Instant::now();
                    let letter = Received::new(Partition { topic: topic.clone(), index: letter.partition() }, &letter);
                    if letter.offset >= ends[&letter.partition] {
                        unfinished.remove(&letter.partition.index);
                    } else {
                        bytes += letter.message.size();
                        bookmarks.insert(letter.partition.clone(), Bookmark { next: letter.offset + 1, note: None });
                        records.extend(self.address(letter, &mut replayed));
                    }
                }
                Some(Err(KafkaError::PartitionEOF(index))) => drop(unfinished.remove(&index)),
                Some(Err(error)) if is_denial(&error) => bail!("cannot read {topic}: {}", plainly(&error)),
                _ => ensure!(heard_at.elapsed() < GIVE_UP_AFTER, "{topic} has stopped answering; run replay again"),
            }
            if !bookmarks.is_empty() && (bytes >= TRANSACTION_BYTES || unfinished.is_empty()) {
                outbox.transact(&records, &bookmarks, || reader.group_metadata())?;
                (records, bookmarks, bytes) = Default::default();
            }
        }
        Ok(replayed)
    }

    fn address(&self, letter: Received, replayed: &mut Replayed) -> Option<Outgoing> {
        let place = letter.origin();
        let Some(record) = dead_letter::unwrap(letter) else {
            tracing::warn!("skipped {place}, which does not hold a whole input record");
            replayed.skipped += 1;
            return None;
        };
        replayed.sent += 1;
        Some(match &self.to {
            Some(topic) => Outgoing { topic: topic.clone(), partition: None, ..record },
            None => record,
        })
    }
}
