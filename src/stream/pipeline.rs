//! Starts a pipeline's threads, and holds what passes between them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Sender, bounded, unbounded};
use itertools::Itertools;
use jiff::Timestamp;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use super::Guarantee;
use super::client::Witness;
use super::committer::Committer;
use super::message::Partition;
use super::opener::Opener;
use super::outbox::Outbox;
use super::placement::Group;
use super::probe::Offsets;
use super::pump::Pump;
use super::service::{Service, spawn};
use super::setbacks::Setbacks;
use super::worker::{Stage, Worker};
use crate::observe::locked;

/// What a pipeline's threads and the survey know of one another.
#[derive(Default)]
pub(super) struct Flow {
    void: AtomicBool,
    draining: AtomicBool,
    pub setbacks: Mutex<Setbacks>,
    pub owned: Mutex<Vec<Partition>>,
    /// All input from before the time lies before the offsets.
    pub horizon: Mutex<Option<(Timestamp, Offsets)>>,
}

impl Flow {
    /// Drops all work in flight. Once it is gone, the pump goes back to the committed offsets and state.
    pub fn roll_back(&self) {
        self.void.store(true, SeqCst);
    }

    pub fn is_void(&self) -> bool {
        self.void.load(SeqCst)
    }

    /// Whether there was a rollback to finish. Call it only with nothing in flight.
    pub fn start_over(&self) -> bool {
        self.void.swap(false, SeqCst)
    }

    pub fn set_draining(&self, draining: bool) {
        self.draining.store(draining, SeqCst);
    }

    /// The pump is waiting for the work in flight to end.
    pub fn is_draining(&self) -> bool {
        self.draining.load(SeqCst)
    }
}

/// Wakes the pump.
#[derive(Clone)]
pub(super) struct Bell(Sender<()>);

impl Bell {
    pub fn ring(&self) {
        // If it is full, it is ringing already.
        let _ = self.0.try_send(());
    }
}

/// What the pump hears from the other two threads.
pub(super) enum Report {
    Worked {
        records: usize,
        took: Duration,
    },
    /// Batches of this weight were committed or dropped.
    Done {
        weight: usize,
    },
    Failed(anyhow::Error),
}

/// It is in the group and reads nothing. The reader is given each partition once its offset is known, since
/// a seek on an assigned partition can be undone by the offset lookup that librdkafka began before it.
pub(super) type Member = BaseConsumer<Membership>;
pub(super) type Reader = BaseConsumer<Witness>;

/// Holds rebalances for the pump, which answers each in its own time and meanwhile goes on polling.
#[derive(Default)]
pub(super) struct Membership {
    witness: Witness,
    pub rebalances: Mutex<VecDeque<Rebalance>>,
    leaving: AtomicBool,
}

pub(super) enum Rebalance {
    Assign(Vec<Partition>),
    Revoke(Vec<Partition>),
}

impl Rebalance {
    /// Lets the group go on.
    pub fn answer(&self, member: &Member) -> KafkaResult<()> {
        match self {
            Self::Assign(_) => member.incremental_assign(&TopicPartitionList::new()),
            Self::Revoke(_) => member.incremental_unassign(&TopicPartitionList::new()),
        }
    }
}

impl Membership {
    /// From now on rebalances are answered at once, so that the consumer can close.
    pub fn leave(member: &Member) {
        member.context().leaving.store(true, SeqCst);
        for rebalance in std::mem::take(&mut *locked(&member.context().rebalances)) {
            // Closing goes on whether or not it worked.
            let _ = rebalance.answer(member);
        }
    }
}

impl ClientContext for Membership {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.witness.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.witness.error(error, reason);
    }
}

impl ConsumerContext for Membership {
    fn rebalance(&self, member: &Member, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let assign = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let partitions = list.elements().iter().map(Partition::of).sorted().collect();
        locked(&self.rebalances).push_back(if assign { Rebalance::Assign } else { Rebalance::Revoke }(partitions));
        if self.leaving.load(SeqCst) {
            Self::leave(member);
        }
    }
}

/// Runs `stage` over the group's topics. `ended` gets the outcome once the service stops or the pipeline fails.
pub(super) fn start<S: Stage>(
    service: &Arc<Service>,
    group: &Arc<Group>,
    stage: S,
    ended: impl FnOnce(Result<()>) + Send + 'static,
) -> Result<Arc<Flow>> {
    let (ring, rung) = bounded(1);
    let (bell, flow) = (Bell(ring), Arc::new(Flow::default()));
    let mut member: Member = service.settings.connection.client(&[("group.id", &group.name)], Membership::default())?;
    let on_event = bell.clone();
    member.set_nonempty_callback(move || on_event.ring());
    member.subscribe(&group.topics.iter().map(|topic| &**topic).collect::<Vec<_>>())?;
    let member = Arc::new(member);
    let reader = Arc::new(service.settings.connection.client(&[("group.id", &group.name)], Witness::default())?);
    service.lifelines.hold(&member);
    service.lifelines.hold(&reader);

    let ((jobs, inbox), (parcels, outgoing), (reports, heard)) = (unbounded(), unbounded(), unbounded());
    let report = {
        let bell = bell.clone();
        move |report| drop(reports.send(report).map(|()| bell.ring()))
    };
    let on_failure = {
        let report = report.clone();
        move |outcome: Result<()>| outcome.unwrap_or_else(|error| report(Report::Failed(error)))
    };
    let analysis = stage.analysis().cloned();
    let publishes_early = analysis.is_some() && service.settings.guarantee == Guarantee::AtLeastOnce;
    let early = publishes_early.then(|| Outbox::serving(service, None)).transpose()?;
    let opener = Opener { service: service.clone(), group: group.clone(), reader, analysis };

    let worker = Worker { stage, flow: flow.clone(), early: early.map(Arc::new), parcels };
    let committer = Committer::new(S::NAME, service, group, &member, &flow);
    let pump = Pump::new(S::NAME, member, opener, &flow, bell, jobs);
    let report_work = report.clone();
    spawn(S::NAME, move || worker.run(&inbox, report_work), on_failure.clone())?;
    spawn("committer", move || committer.run(&outgoing, report), on_failure)?;
    spawn("pump", move || pump.run(&rung, &heard), ended)?;
    Ok(flow)
}
