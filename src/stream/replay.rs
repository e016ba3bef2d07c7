//! Feeds dead letters back in, each once.

use std::slice;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};

use super::bookmark::{Bookmark, Bookmarks};
use super::client::{Witness, plainly};
use super::message::{Outgoing, Received};
use super::outbox::Outbox;
use super::probe::{self, patiently};
use super::scan::Scan;
use super::{Cluster, Connection, Layout, dead_letter};

const TRANSACTION_BYTES: usize = 1 << 20;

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
        let mut letters = patiently(|| {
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
            Scan::start(&reader, topic, &starts, ends)
        })
        .map_err(|error| anyhow!("cannot read {topic} in group {}: {}", self.group, plainly(&error)))?;

        let mut replayed = Replayed::default();
        loop {
            let (mut records, mut bookmarks, mut bytes) = (Vec::new(), Bookmarks::new(), 0);
            while bytes < TRANSACTION_BYTES
                && let Some(letter) = letters.next()?
            {
                bytes += letter.message.size();
                bookmarks.insert(letter.partition.clone(), Bookmark { next: letter.offset + 1, note: None });
                records.extend(self.address(letter, &mut replayed));
            }
            if bookmarks.is_empty() {
                return Ok(replayed);
            }
            outbox.transact(&records, &bookmarks, || reader.group_metadata())?;
        }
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
