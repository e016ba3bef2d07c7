//! Gives a new group its first offsets, and notices offsets that no longer belong to the state.

use std::slice;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use rdkafka::Offset;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};

use super::bookmark::{Bookmark, Bookmarks, Note};
use super::message::Partition;
use super::probe::{Probe, patiently};
use super::service::Service;
use super::{Settings, Start};

/// A group, with the topics that it reads.
pub(super) struct Group {
    pub name: String,
    pub topics: Vec<Arc<str>>,
    pub probe: Probe,
}

impl Group {
    pub fn new(service: &Service, name: &str, topics: &[Arc<str>]) -> Result<Arc<Self>> {
        let probe = Probe::new(&service.settings.connection, name)?;
        service.lifelines.hold(&probe.0);
        Ok(Arc::new(Self { name: name.to_owned(), topics: topics.to_vec(), probe }))
    }

    /// Call it before the group is joined. Once it has offsets, a partition without one was added
    /// later, and is read from its start whatever `from` says.
    pub fn place(&self, settings: &Settings, from: Start) -> Result<()> {
        let Self { name, probe, .. } = self;
        let failed = |error| anyhow!("cannot use the offsets of group {name}: {}", probe.explain(&error));
        // In this order, since an instance that starts beside this one writes offsets before state.
        let has_state = patiently(|| self.has_state(settings)).map_err(failed)?;
        let partitions = patiently(|| probe.partitions(&self.topics)).map_err(failed)?;
        let mut bookmarks = patiently(|| probe.committed(&partitions)).map_err(failed)?;

        let what = if bookmarks.is_empty() {
            bookmarks = patiently(|| self.first_bookmarks(&partitions, from)).map_err(failed)?;
            format!("group {name} has no offsets (it is new, or they expired)")
        } else {
            bookmarks.retain(|_, bookmark| bookmark.note.is_none());
            format!("the offsets of group {name} were reset")
        };
        if bookmarks.is_empty() {
            return Ok(());
        }
        let state = settings.topics.state();
        ensure!(
            !has_state || settings.accept_offsets,
            disagreement(settings, &format!("{what}, yet {state} holds state"))
        );
        bookmarks.values_mut().for_each(|bookmark| bookmark.note = Some(Note::Placed));
        patiently(|| match probe.commit(&bookmarks) {
            // Another instance has placed the group and joined it.
            Err(error) if error.rdkafka_error_code() == Some(Code::UnknownMemberId) => Ok(()),
            outcome => outcome,
        })
        .map_err(failed)
    }

    fn has_state(&self, settings: &Settings) -> KafkaResult<bool> {
        let partitions = self.probe.partitions(slice::from_ref(settings.topics.state()))?;
        Ok(self.probe.offsets(&partitions, Offset::End)?.values().any(|&end| end > 0))
    }

    fn first_bookmarks(&self, partitions: &[Partition], from: Start) -> KafkaResult<Bookmarks> {
        let edge = if from == Start::Earliest { Offset::Beginning } else { Offset::End };
        let mut offsets = self.probe.offsets(partitions, edge)?;
        if let Start::At(time) = from {
            offsets.extend(self.probe.offsets(partitions, Offset::Offset(time.as_millisecond().max(0)))?);
        }
        Ok(offsets.into_iter().map(|(partition, next)| (partition, Bookmark { next, note: None })).collect())
    }
}

/// `what` is the way in which offsets and state disagree.
pub(super) fn disagreement(settings: &Settings, what: &str) -> String {
    let internal = settings.topics.written().filter(|(kind, _)| kind.is_internal()).map(|(_, topic)| &**topic);
    format!(
        "{what}, so turns could be judged in the wrong context. To start afresh, stop every instance, delete {} \
         and choose a new --group. To go on from these offsets with the state as it is, run once with --accept-offsets",
        itertools::join(internal, " and ")
    )
}
