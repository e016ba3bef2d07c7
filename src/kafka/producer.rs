//! A producer, its transactions, and what each kind of failure leaves behind.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use crossbeam_channel::bounded;
use itertools::Itertools;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, Message as _, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext};
use rdkafka::util::Timeout;

use super::config::Connection;
use super::error::{ErrorLog, error_text, is_denial};
use super::offsets::{CommittedOffsets, Offsets, to_partition_list};
use super::rebootstrap::Rebootstrap;
use super::record::{Partition, ProducerRecord};
use super::retry::retry_while;
use crate::threads::locked;

/// How often it looks for acknowledgements. rdkafka's own `flush` would add up to 100 ms to each transaction.
const LOOK_EVERY: Duration = Duration::from_micros(500);

pub struct Producer {
    producer: Arc<BaseProducer<DeliveryReports>>,
    transaction_timeout: Duration,
}

/// The three ways in which a transaction fails.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing was committed, and the same may be sent again.
    #[error("{0}")]
    Aborted(String),
    /// It may or may not have committed. A new producer with the same id settles that.
    #[error("{0}")]
    Unknown(String),
    /// Trying again would not help.
    #[error("{0}")]
    Refused(anyhow::Error),
}

/// What has become of the records of one `send`.
#[derive(Default)]
pub struct Deliveries(Arc<Mutex<Tally>>);

#[derive(Default)]
struct Tally {
    pending: usize,
    /// The offset of the last record that reached each partition.
    written: Offsets,
    /// The error that says most, with its topic.
    error: Option<(KafkaError, String)>,
}

impl Tally {
    /// One record's failure fails the rest of its transaction, and their reports can arrive before its own.
    fn fail(&mut self, error: &KafkaError, topic: &str) {
        self.pending -= 1;
        if self.error.as_ref().is_none_or(|(kept, _)| Severity::of(error) > Severity::of(kept)) {
            self.error = Some((error.clone(), topic.to_owned()));
        }
    }
}

/// How much an error says about why a transaction failed, from least to most.
#[derive(PartialEq, PartialOrd)]
enum Severity {
    Consequence,
    Passing,
    /// With what the user can do about it.
    Lasting(&'static str),
}

impl Severity {
    fn of(error: &KafkaError) -> Self {
        match error.rdkafka_error_code() {
            _ if is_denial(error) => Self::Lasting("grant this user the permission"),
            Some(Code::MessageSizeTooLarge | Code::InvalidRecord | Code::InvalidTimestamp | Code::PolicyViolation) => {
                Self::Lasting("check the topic's settings")
            }
            Some(Code::UnknownTopic | Code::UnknownPartition) => Self::Lasting("was it deleted?"),
            Some(Code::PurgeQueue | Code::PurgeInflight | Code::State) => Self::Consequence,
            _ => Self::Passing,
        }
    }
}

struct DeliveryReports(ErrorLog);

impl ClientContext for DeliveryReports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for DeliveryReports {
    type DeliveryOpaque = Arc<Mutex<Tally>>;

    fn delivery(&self, result: &DeliveryResult, tally: Arc<Mutex<Tally>>) {
        let mut tally = locked(&tally);
        match result {
            // The idempotent producer keeps each partition's records in order.
            Ok(record) => {
                let partition = Partition { topic: record.topic().into(), index: record.partition() };
                tally.written.insert(partition, record.offset());
                tally.pending -= 1;
            }
            Err((error, record)) => tally.fail(error, record.topic()),
        }
    }
}

impl Producer {
    /// `batch_bytes` must be within the `max.message.bytes` of every topic that it writes, which holds for a whole batch.
    pub fn new(connection: &Connection, batch_bytes: usize, transactional_id: Option<&str>) -> Result<Self> {
        // The caller holds single records to their topics' limits.
        let batch_size = batch_bytes.to_string();
        let mut own = vec![("message.max.bytes", "1000000000"), ("batch.size", &batch_size)];
        own.extend(transactional_id.map(|id| ("transactional.id", id)));
        let producer = Arc::new(connection.client(&own, DeliveryReports(ErrorLog::default()))?);
        Ok(Self { producer, transaction_timeout: connection.transaction_timeout() })
    }

    pub fn register(&self, rebootstrap: &Rebootstrap) {
        rebootstrap.register(&self.producer);
    }

    /// Ends whatever transaction an earlier holder of the transactional id left open.
    pub fn init_transactions(&self, id: &str) -> Result<()> {
        (self.retrying(|| self.producer.init_transactions(Timeout::Never)))
            .map_err(|error| anyhow!("cannot start transactions with the id {id}: {}", error_text(&error)))
    }

    /// Serves delivery reports for as long as each poll finds one.
    pub fn serve_events(&self) {
        let mut before = i32::MAX;
        while (1..before).contains(&self.producer.in_flight_count()) {
            before = self.producer.in_flight_count();
            self.producer.poll(Duration::ZERO);
        }
    }

    pub fn send<'a>(&self, records: impl IntoIterator<Item = &'a ProducerRecord>) -> Deliveries {
        let deliveries = Deliveries::default();
        for ProducerRecord { topic, partition, message } in records {
            let add = |all: OwnedHeaders, (key, value): &(String, _)| {
                all.insert(Header { key, value: Option::as_ref(value) })
            };
            let mut record: BaseRecord<[u8], [u8], _> = BaseRecord {
                topic,
                partition: *partition,
                key: message.key.as_deref(),
                payload: message.value.as_deref(),
                timestamp: message.timestamp.map(|time| time.as_millisecond()),
                headers: (!message.headers.is_empty()).then(|| message.headers.iter().fold(OwnedHeaders::new(), add)),
                delivery_opaque: deliveries.0.clone(),
            };
            locked(&deliveries.0).pending += 1;
            while let Err((error, unsent)) = self.producer.send(record) {
                if error.rdkafka_error_code() != Some(Code::QueueFull) {
                    locked(&deliveries.0).fail(&error, topic);
                    return deliveries;
                }
                record = unsent;
                self.pause();
            }
        }
        deliveries
    }

    /// Waits until every record is acknowledged or has failed, and returns the last offset in each partition.
    pub fn wait(&self, deliveries: &Deliveries) -> Result<Offsets, Failure> {
        while locked(&deliveries.0).pending > 0 {
            self.pause();
        }
        let Tally { written, error, .. } = &*locked(&deliveries.0);
        error.as_ref().map_or(Ok(written.clone()), |(error, topic)| Err(classify(error, &format!("write to {topic}"))))
    }

    pub fn fatal_error(&self) -> Option<String> {
        self.producer.client().fatal_error().map(|(_, reason)| reason)
    }

    /// Commits records and offsets together. The brokers refuse both if `group` is no longer the valid membership.
    pub fn transact<'a>(
        &self,
        records: impl IntoIterator<Item = &'a ProducerRecord>,
        offsets: &CommittedOffsets,
        group: ConsumerGroupMetadata,
    ) -> Result<Offsets, Failure> {
        let unknown = |error| Failure::Unknown(error_text(&error));
        self.producer.begin_transaction().map_err(unknown)?;
        tracing::trace!("transaction open");
        let deliveries = self.send(records);
        let offsets_sent = self.send_offsets(offsets, group);
        tracing::trace!("transaction sent, for {}", offsets.keys().join(", "));
        let outcome = match (self.wait(&deliveries).map_err(|failure| self.cause_of(failure)), offsets_sent) {
            (Ok(written), Ok(())) => {
                self.retrying(|| self.producer.commit_transaction(Timeout::Never)).map(|()| written).map_err(unknown)
            }
            (_, Err(failure @ Failure::Unknown(_))) => Err(failure),
            // One failure causes others, so the one that names a remedy goes first.
            (Err(refused @ Failure::Refused(_)), _) | (_, Err(refused @ Failure::Refused(_))) => {
                // The service is about to stop, and the brokers end the transaction anyway once its time is up.
                let _ = self.producer.abort_transaction(self.transaction_timeout);
                Err(refused)
            }
            (_, Err(failure)) | (Err(failure), _) => self.abort().map_err(unknown).and(Err(failure)),
        };
        tracing::trace!("transaction over");
        outcome
    }

    /// Where the coordinator refuses a topic, its records are only reported as purged. librdkafka gives the reason at
    /// the next call on the transaction. Beginning it again is a call that always fails, and changes nothing.
    fn cause_of(&self, failure: Failure) -> Failure {
        match (failure, self.producer.begin_transaction()) {
            (Failure::Aborted(_), Err(error)) if Severity::of(&error) > Severity::Consequence => {
                classify(&error, "write to a topic")
            }
            (failure, _) => failure,
        }
    }

    /// librdkafka retries this until the transaction's time is up, so it is not tried again. Where the group's
    /// coordinator has left the cluster the call can hang for good, so it is made on a thread that can be left behind.
    fn send_offsets(&self, offsets: &CommittedOffsets, group: ConsumerGroupMetadata) -> Result<(), Failure> {
        let failed = |error| classify(&error, "commit offsets");
        let (offsets, producer) = (to_partition_list(offsets).map_err(failed)?, self.producer.clone());
        let (answer, answered) = bounded(1);
        let send = move || answer.send(producer.send_offsets_to_transaction(&offsets, &group, Timeout::Never));
        thread::Builder::new()
            .name("offsets".into())
            .spawn(send)
            .map_err(|error| Failure::Aborted(error.to_string()))?;
        match answered.recv_timeout(self.transaction_timeout * 3 / 2) {
            Ok(outcome) => outcome.map_err(failed),
            Err(_) => Err(Failure::Unknown("the group's coordinator does not answer".into())),
        }
    }

    fn abort(&self) -> KafkaResult<()> {
        self.retrying(|| self.producer.abort_transaction(Timeout::Never))
    }

    /// A timeout of our own would leave the outcome unknown, so a call is repeated until it has one.
    fn retrying(&self, call: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
        let attempt = || {
            self.serve_events();
            call()
        };
        retry_while(attempt, |error| matches!(error, KafkaError::Transaction(error) if error.is_retriable()))
    }

    fn pause(&self) {
        thread::sleep(LOOK_EVERY);
        self.serve_events();
    }
}

fn classify(error: &KafkaError, action: &str) -> Failure {
    let why = format!("cannot {action}: {}", error_text(error));
    match Severity::of(error) {
        Severity::Lasting(remedy) => Failure::Refused(anyhow!("{why}; {remedy}")),
        Severity::Passing | Severity::Consequence => Failure::Aborted(why),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_of_a_failure_is_reported_in_whatever_order_the_reports_arrive() {
        let consequences = [Code::PurgeQueue, Code::PurgeInflight, Code::State];
        let causes = [vec![Code::MessageTimedOut], vec![Code::MessageSizeTooLarge, Code::MessageTimedOut]];
        for codes in causes.map(|causes| [&causes[..], &consequences].concat()) {
            for order in codes.iter().permutations(codes.len()) {
                let mut tally = Tally { pending: codes.len(), ..Tally::default() };
                order.into_iter().for_each(|&code| tally.fail(&KafkaError::MessageProduction(code), "topic"));
                assert_eq!((tally.pending, tally.error.unwrap().0.rdkafka_error_code()), (0, Some(codes[0])));
            }
        }
    }
}
