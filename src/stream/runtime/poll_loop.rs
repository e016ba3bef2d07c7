//! The thread that polls Kafka. It tells the lifecycle what happens, carries out its commands, and feeds the worker.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, Sender};
use itertools::Itertools;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::commit_failures::CommitFailures;
use super::interrupt::Interrupt;
use super::lifecycle::{Command, Event, Lifecycle, Phase, Rebalance};
use super::membership::{Member, Membership};
use super::partition_queue::OutOfRange;
use super::partition_queues::PartitionQueues;
use super::report::{Outcome, Report};
use super::worker::Job;
use crate::kafka::error::{error_text, is_denial, serve_events};
use crate::kafka::offsets::Offsets;
use crate::kafka::retry::RETRY_AFTER;
use crate::stream::context::Service;
use crate::stream::group::Group;
use crate::threads::locked;

/// Under a backlog, batches are sized to take about this long, however fast the model is. In a shorter one too few turns
/// are of equal length, which they must be to run together.
const BATCH_TIME: Duration = Duration::from_millis(600);
const FIRST_BATCH_RECORDS: usize = 16;
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// It bounds how much of the changelog is read again after a crash, and how long deleted text stays on disk.
const SAVE_EVERY: Duration = Duration::from_secs(30);

pub struct PollLoop {
    name: &'static str,
    service: Arc<Service>,
    group: Arc<Group>,
    member: Arc<Member>,
    queues: PartitionQueues,
    interrupt: Interrupt,
    jobs: Sender<Job>,
    lifecycle: Lifecycle,
    failures: CommitFailures,
    batch_records: usize,
    /// The last offsets that were committed to the changelog since the last save.
    unsaved: Offsets,
    saved_at: Instant,
}

impl PollLoop {
    pub fn new(
        name: &'static str,
        service: &Arc<Service>,
        group: &Arc<Group>,
        member: Arc<Member>,
        queues: PartitionQueues,
        interrupt: Interrupt,
        jobs: Sender<Job>,
    ) -> Self {
        let poll_loop = Self {
            name,
            service: service.clone(),
            group: group.clone(),
            member,
            queues,
            interrupt,
            jobs,
            lifecycle: Lifecycle::default(),
            failures: CommitFailures::default(),
            batch_records: FIRST_BATCH_RECORDS,
            unsaved: Offsets::new(),
            saved_at: Instant::now(),
        };
        service.monitor.health.beat(name);
        poll_loop.report_health(false);
        poll_loop
    }

    pub fn run(mut self, wakeups: &Receiver<()>, reports: &Receiver<Report>) -> Result<()> {
        let outcome = self.run_until_stopped(wakeups, reports);
        self.interrupt.cancel();
        let Self { mut member, queues, jobs, mut lifecycle, .. } = self;
        drop((queues, jobs));
        // The other threads end once the worker has done its last job, which is the save.
        let outcome = outcome.and_then(|()| {
            reports.iter().try_for_each(|report| if let Report::Failed(error) = report { Err(error) } else { Ok(()) })
        });
        Membership::leave(&member, lifecycle.take_rebalances());
        // Dropping the consumer leaves the group, which must happen before the process ends, and so on this thread.
        while let Err(still_shared) = Arc::try_unwrap(member) {
            member = still_shared;
            thread::sleep(RETRY_AFTER);
        }
        outcome
    }

    fn run_until_stopped(&mut self, wakeups: &Receiver<()>, reports: &Receiver<Report>) -> Result<()> {
        loop {
            self.serve_events()?;
            let heard = reports.try_iter().map(|report| self.hear(report)).try_collect::<_, Vec<()>, _>()?.len();
            self.notice_events();
            while let Some(command) = self.lifecycle.next_command() {
                self.carry_out(command)?;
            }
            match self.lifecycle.phase() {
                Phase::Stopped => return Ok(()),
                Phase::Running => self.feed_worker()?,
                Phase::RollingBack(_) => self.interrupt.cancel(),
                Phase::Draining(_) if self.lifecycle.is_awaited() => self.interrupt.hurry(),
                Phase::Draining(_) | Phase::Joining => {}
            }
            self.report_health(heard > 0);
            let _ = wakeups.recv_timeout(LONGEST_SLEEP);
        }
    }

    fn serve_events(&self) -> Result<()> {
        for error in serve_events(&self.member).into_iter().chain(self.queues.serve_events()) {
            let refused = matches!(
                error.rdkafka_error_code(),
                Some(Code::Fatal | Code::InvalidSessionTimeout | Code::InconsistentGroupProtocol)
            );
            if refused || is_denial(&error) || matches!(error, KafkaError::MessageConsumptionFatal(_)) {
                let Group { name, topics, .. } = &*self.group;
                bail!("cannot read {} in group {name}: {}", topics.iter().join(", "), error_text(&error));
            }
        }
        Ok(())
    }

    fn hear(&mut self, report: Report) -> Result<()> {
        match report {
            Report::Processed { records, took } => {
                self.lifecycle.handle(Event::Processed);
                // A short batch that was also quick says nothing about how large a batch could be.
                if took > BATCH_TIME || records >= self.batch_records {
                    let fitting = records as f64 * BATCH_TIME.div_duration_f64(took);
                    self.batch_records = (fitting as usize).clamp(self.batch_records / 4 + 1, 2 * self.batch_records);
                }
            }
            Report::Finished { weight, outcome } => {
                self.lifecycle.handle(Event::Finished { weight });
                match outcome {
                    Outcome::Committed { offsets, written } => {
                        self.failures.committed(&offsets);
                        let changelog = self.service.settings.topics.state().clone();
                        self.unsaved.extend(written.into_iter().filter(|(partition, _)| partition.topic == changelog));
                    }
                    Outcome::Failed { offsets, why } => self.failures.failed(&offsets, &why),
                    Outcome::Dropped => {}
                }
            }
            Report::Failed(error) => return Err(error),
        }
        Ok(())
    }

    /// Call it after the reports are read. A batch that failed has cancelled the interrupt before it was reported, so
    /// the lifecycle never takes it for one that committed.
    fn notice_events(&mut self) {
        for rebalance in Membership::take_rebalances(&self.member) {
            self.lifecycle.handle(Event::Rebalance(rebalance));
        }
        if self.member.assignment_lost() && self.lifecycle.has_joined() {
            tracing::warn!("lost the partitions of group {}; uncommitted work is dropped", self.group.name);
            self.interrupt.cancel();
            self.lifecycle.handle(Event::Lost);
        }
        if self.interrupt.is_cancelled() {
            self.lifecycle.handle(Event::Cancelled);
        }
        if !self.unsaved.is_empty() && self.saved_at.elapsed() >= SAVE_EVERY {
            self.lifecycle.handle(Event::SaveDue);
        }
        if self.service.is_stopping() {
            self.lifecycle.handle(Event::Stop);
        }
    }

    fn carry_out(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Answer(rebalance) => self.answer(&rebalance)?,
            Command::Save => {
                self.interrupt.calm();
                self.saved_at = Instant::now();
                let written = std::mem::take(&mut self.unsaved);
                self.send(Job::Save(written));
            }
            Command::Reset => {
                self.interrupt.reset();
                self.service.monitor.metrics.rollbacks.inc();
                self.unsaved.clear();
                for partition in self.queues.partitions() {
                    self.queues.close(&partition)?;
                    self.send(Job::Revoke(partition));
                }
            }
        }
        Ok(())
    }

    fn answer(&mut self, rebalance: &Rebalance) -> Result<()> {
        let (verb, partitions) = match rebalance {
            Rebalance::Assign(partitions) => {
                partitions.iter().try_for_each(|partition| self.queues.add(partition))?;
                ("took over", partitions)
            }
            Rebalance::Revoke(partitions) => {
                for partition in partitions {
                    self.queues.remove(partition)?;
                    self.failures.release(partition);
                    self.send(Job::Revoke(partition.clone()));
                }
                ("gave up", partitions)
            }
        };
        Membership::answer(&self.member, rebalance)?;
        for (topic, of_topic) in &partitions.iter().chunk_by(|partition| &partition.topic) {
            tracing::info!("{verb} partitions {} of {topic}", of_topic.map(|it| it.index).join(", "));
        }
        *locked(&self.group.assignment.partitions) = self.queues.partitions();
        Ok(())
    }

    fn feed_worker(&mut self) -> Result<()> {
        for (partition, restored) in self.queues.restore()? {
            self.send(Job::Assign(partition, restored));
        }
        while self.lifecycle.has_room() {
            let batch = match self.queues.next_batch(self.batch_records, &self.group.assignment) {
                Ok(batch) if batch.progress.is_empty() => break,
                // Restoring the partition anew tells whether input was lost.
                Err(error) if error.is::<OutOfRange>() => {
                    self.interrupt.cancel();
                    break;
                }
                batch => batch?,
            };
            self.lifecycle.handle(Event::Dispatched { weight: batch.weight });
            self.send(Job::Process(batch));
        }
        Ok(())
    }

    fn send(&self, job: Job) {
        // A worker that has ended is about to report why.
        let _ = self.jobs.send(job);
    }

    /// `progressed` is whether a batch has moved since the last call.
    fn report_health(&self, progressed: bool) {
        let (health, group) = (&self.service.monitor.health, &self.group.name);
        let is_failing = !self.lifecycle.has_joined() || self.failures.persistent().is_some();
        if (!is_failing && (progressed || self.lifecycle.is_idle())) || health.in_outage() {
            health.beat(self.name);
        }
        let waiting = match self.queues.restoring() {
            _ if !self.lifecycle.has_joined() => Some(format!("joining group {group}")),
            0 => self.failures.persistent().map(|why| format!("commits keep failing: {why}")),
            count => Some(format!("restoring {count} partitions of group {group}")),
        };
        health.set_waiting(self.name, waiting);
    }
}
