//! The first records that a new group would read, decoded.

use std::slice;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use rdkafka::Offset;

use crate::codec::{BadRecord, DecodeError, Decoder};
use crate::dialogue::Change;
use crate::stream::analysis::ensure_keyed;
use crate::stream::client::{Witness, plainly};
use crate::stream::probe::patiently;
use crate::stream::scan::Scan;
use crate::stream::{Cluster, Settings, Start};

pub struct Sample {
    pub origin: String,
    pub changes: Result<Vec<Change>, BadRecord>,
}

/// With `--from latest` there is nothing to read yet, so it takes records from just before the end.
pub fn sample(
    cluster: &Cluster,
    settings: &Settings,
    topic: &Arc<str>,
    count: usize,
    decoder: &mut Decoder,
) -> Result<Vec<Sample>> {
    let reader = settings.connection.client(&[("group.id", &settings.group)], Witness::default())?;
    let from = match settings.from {
        Start::At(time) => Offset::Offset(time.as_millisecond().max(0)),
        Start::Earliest | Start::Latest => Offset::Beginning,
    };
    let mut scan = patiently(|| {
        let partitions = cluster.probe.partitions(slice::from_ref(topic))?;
        let mut starts = cluster.probe.offsets(&partitions, from)?;
        let ends = cluster.probe.offsets(&partitions, Offset::End)?;
        if settings.from == Start::Latest {
            starts.iter_mut().for_each(|(partition, start)| *start = (ends[partition] - count as i64).max(*start));
        }
        Scan::start(&reader, topic, &starts, ends)
    })
    .map_err(|error| anyhow!("cannot read {topic}: {}", plainly(&error)))?;

    let mut samples = Vec::new();
    while samples.len() < count
        && let Some(record) = scan.next()?
    {
        let Some(value) = &record.message.value else { continue };
        let changes = match record.decode(value, decoder) {
            Ok(changes) => Ok(changes),
            Err(DecodeError::Bad(bad)) => Err(bad),
            Err(DecodeError::Outage(why)) => bail!("cannot decode {}: {why}", record.origin()),
        };
        if settings.topics.is_keyed() {
            changes.iter().flatten().try_for_each(|change| ensure_keyed(&record, change))?;
        }
        samples.push(Sample { origin: record.origin(), changes });
    }
    Ok(samples)
}
