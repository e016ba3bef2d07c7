//! The thread that commits parcels: all that are waiting, in one transaction.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use rdkafka::consumer::{Consumer, ConsumerGroupMetadata};

use super::bookmark::Bookmarks;
use super::outbox::{Failure, Outbox};
use super::pipeline::{Flow, Member, Report};
use super::placement::Group;
use super::probe::RETRY_AFTER;
use super::service::Service;
use super::worker::Parcel;
use crate::observe::{Fact, locked};

/// A rebalance aborts the transaction that it overtakes. Sending that again is far cheaper than a restore.
const ATTEMPTS: u32 = 6;
/// Past this no further parcel joins a transaction, which must end well within its timeout.
const TRANSACTION_BYTES: usize = 8 << 20;

/// The broker refuses a transaction until it has written the last one's markers. Waiting is quicker than being refused.
const MARKERS_TAKE: Duration = Duration::from_millis(5);

pub(super) struct Committer {
    name: String,
    service: Arc<Service>,
    member: Weak<Member>,
    flow: Arc<Flow>,
    /// Its own, since the group's membership does the fencing.
    transactional_id: String,
}

impl Committer {
    pub fn new(stage: &str, service: &Arc<Service>, group: &Group, member: &Arc<Member>, flow: &Arc<Flow>) -> Self {
        let name = format!("{stage} commits");
        service.monitor.health.set_waiting(&name, Some("starting transactions".into()));
        Self {
            name,
            service: service.clone(),
            member: Arc::downgrade(member),
            flow: flow.clone(),
            transactional_id: format!("{}-{:016x}", group.name, fastrand::u64(..)),
        }
    }

    pub fn run(self, parcels: &Receiver<Parcel>, report: impl Fn(Report)) -> Result<()> {
        let mut outbox = self.outbox()?;
        self.service.monitor.health.set_waiting(&self.name, None);
        loop {
            let first = match parcels.recv_timeout(Duration::from_secs(1)) {
                Ok(parcel) => parcel,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    outbox.serve_events();
                    continue;
                }
            };
            let mut bytes = first.size();
            let mut waiting = vec![first];
            while bytes < TRANSACTION_BYTES
                && let Ok(parcel) = parcels.try_recv()
            {
                bytes += parcel.size();
                waiting.push(parcel);
            }
            let bookmarks = waiting.iter().flat_map(|parcel| parcel.bookmarks.clone()).collect();
            match self.commit(&outbox, &waiting, &bookmarks) {
                Ok(()) => {}
                Err(Failure::Refused(error)) => return Err(error),
                Err(Failure::Aborted(why)) => self.roll_back(&bookmarks, &why),
                Err(Failure::Broken(why)) => {
                    self.roll_back(&bookmarks, &why);
                    // Before the pump hears of it, so that the offsets that it then reads are final.
                    outbox = self.outbox()?;
                }
            }
            if let Some(why) = waiting.iter().find_map(|parcel| parcel.sent.as_ref()?.0.fatal_error()) {
                bail!("cannot publish events any more: {why}; start again");
            }
            report(Report::Done { weight: waiting.iter().map(|parcel| parcel.weight).sum() });
            thread::sleep(MARKERS_TAKE);
        }
    }

    fn outbox(&self) -> Result<Outbox> {
        Outbox::serving(&self.service, Some(&self.transactional_id))
    }

    fn commit(&self, outbox: &Outbox, parcels: &[Parcel], bookmarks: &Bookmarks) -> Result<(), Failure> {
        let (monitor, started) = (&self.service.monitor, Instant::now());
        // State must not land before its events, or their replay would be taken for a repeat.
        for (early, receipt) in parcels.iter().filter_map(|parcel| parcel.sent.as_ref()) {
            early.wait(receipt)?;
        }
        let records = parcels.iter().flat_map(|parcel| parcel.public.iter().chain(&parcel.internal));
        for attempt in 1.. {
            if bookmarks.is_empty() || self.flow.is_void() {
                return Ok(());
            }
            let outcome = outbox.transact(records.clone(), bookmarks, || self.membership());
            let label = if outcome.is_ok() { "committed" } else { "failed" };
            monitor.metrics.transactions.with_label_values(&[label]).inc();
            match outcome {
                Ok(()) => break,
                Err(Failure::Aborted(why)) if attempt < ATTEMPTS => {
                    tracing::debug!("sending an aborted transaction again: {why}");
                    thread::sleep(RETRY_AFTER * attempt);
                }
                Err(failure) => return Err(failure),
            }
        }
        locked(&self.flow.setbacks).committed(bookmarks);
        monitor.metrics.commit_seconds.observe(started.elapsed().as_secs_f64());
        let facts = parcels.iter().flat_map(|parcel| &parcel.facts);
        monitor.metrics.count(facts.clone());
        if let turns @ 1.. = facts.filter(|fact| matches!(fact, Fact::Turn { .. })).count() {
            tracing::trace!("committed turns: {turns}");
        }
        Ok(())
    }

    /// Checked after it is read: that of an expelled member can be blank, and brokers do not fence a blank one.
    fn membership(&self) -> Option<ConsumerGroupMetadata> {
        let member = self.member.upgrade()?;
        member.group_metadata().filter(|_| !member.assignment_lost() && !self.flow.is_void())
    }

    fn roll_back(&self, bookmarks: &Bookmarks, why: &str) {
        tracing::warn!("going back to the last commit: {why}");
        locked(&self.flow.setbacks).failed(bookmarks, why);
        self.flow.roll_back();
    }
}
