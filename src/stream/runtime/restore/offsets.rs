//! The first step of a restore: finds where each partition goes on, and where its changelog ends.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use crossbeam_channel::{Receiver, Sender};
use itertools::Itertools;
use rdkafka::error::KafkaResult;

use super::partition::Located;
use super::request::RestoreRequest;
use crate::kafka::error::{error_text, is_denial};
use crate::kafka::metadata::{Extents, Reader, fetch_committed};
use crate::kafka::offsets::{CommittedOffset, CommittedOffsets};
use crate::kafka::record::Partition;
use crate::kafka::retry::RETRY_AFTER;
use crate::stream::context::Service;
use crate::stream::group::Group;
use crate::stream::runtime::processor::Restored;

pub struct OffsetFinder {
    pub service: Arc<Service>,
    pub group: Arc<Group>,
    /// It reads committed, so it gets no answer about a partition while an open transaction holds an offset for it.
    pub reader: Arc<Reader>,
    /// `None` where partitions have no state, and are ready after this step.
    pub next_step: Option<Sender<Located>>,
}

impl OffsetFinder {
    pub fn run(self, incoming: &Receiver<Vec<RestoreRequest>>) -> Result<()> {
        let mut waiting = VecDeque::new();
        loop {
            waiting.extend(incoming.try_iter());
            let Some(mut requests) = waiting.pop_front().or_else(|| incoming.recv().ok()) else { return Ok(()) };
            requests.retain(RestoreRequest::is_wanted);
            if requests.is_empty() {
                continue;
            }
            let partitions = requests.iter().map(|request| request.partition.clone()).collect_vec();
            match self.look_up(&partitions) {
                Ok((committed, extents)) => {
                    requests.into_iter().try_for_each(|request| self.hand_over(request, &committed, &extents))?;
                }
                Err(error) if is_denial(&error) => bail!("cannot take over {}: {}", partitions[0], error_text(&error)),
                // One blocked partition blocks the answer for all. Asking by halves soon leaves it on its own.
                Err(error) => {
                    tracing::debug!("looking up the offsets of {} partitions: {error}", partitions.len());
                    requests.iter_mut().try_for_each(|request| request.ensure_progress(&self.service))?;
                    let second_half = requests.split_off(requests.len() / 2);
                    waiting.extend([requests, second_half]);
                    thread::sleep(RETRY_AFTER);
                }
            }
        }
    }

    /// The offsets come first. Once they are final, all state that belongs to them lies before the changelog's end.
    fn look_up(&self, partitions: &[Partition]) -> KafkaResult<(CommittedOffsets, Extents)> {
        let committed = fetch_committed(&self.reader, partitions)?;
        let changelogs = partitions.iter().filter(|_| self.next_step.is_some()).map(|it| self.changelog_of(it));
        Ok((committed, self.group.metadata.extents(&partitions.iter().cloned().chain(changelogs).collect_vec())?))
    }

    fn changelog_of(&self, partition: &Partition) -> Partition {
        Partition { topic: self.service.settings.topics.state().clone(), index: partition.index }
    }

    fn hand_over(&self, mut request: RestoreRequest, committed: &CommittedOffsets, extents: &Extents) -> Result<()> {
        let committed = committed.get(&request.partition).cloned();
        committed.iter().try_for_each(|offset| self.group.ensure_own(&self.service.settings, offset))?;
        let next = self.next_offset(&request.partition, committed.as_ref(), extents)?;
        let offset = CommittedOffset { next, ..committed.clone().unwrap_or_default() };
        let Some(next_step) = &self.next_step else {
            request.complete(Restored { offset, state: None });
            return Ok(());
        };
        let changelog = self.changelog_of(&request.partition);
        request.progressed_at = Instant::now();
        // If the next step has ended, it has reported why.
        let _ = next_step.send(Located {
            request,
            committed,
            offset,
            extent: extents[&changelog].clone(),
            changelog,
            restarts: 0,
        });
        Ok(())
    }

    fn next_offset(
        &self,
        partition: &Partition,
        committed: Option<&CommittedOffset>,
        extents: &Extents,
    ) -> Result<i64> {
        let (start, end) = (extents[partition].start, extents[partition].end);
        let next = committed.map_or(start, |offset| offset.next);
        let loss = match next {
            _ if next < start => format!("offsets {next} to {} of {partition} were deleted unread", start - 1),
            _ if next > end => format!("{partition} ends before offset {next}, so it was truncated or created anew"),
            _ => return Ok(next),
        };
        ensure!(
            self.service.settings.skip_lost_input,
            "input is lost: {loss}. To go on from the earliest record that is left, pass --skip-lost-input"
        );
        tracing::warn!("input is lost: {loss}; going on from offset {start}");
        Ok(start)
    }
}
