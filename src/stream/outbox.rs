//! A producer, its transactions, and what each kind of failure leaves behind.

use std::sync::{Arc, OnceLock};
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
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext};
use rdkafka::util::Timeout;

use super::bookmark::{self, Bookmarks};
use super::client::{Witness, is_denial, plainly};
use super::message::Outgoing;
use super::probe::RETRY_AFTER;
use super::service::Service;
use super::{Connection, Layout};

/// rdkafka's own waits run on for 100 ms after the last acknowledgement.
const LOOK_EVERY: Duration = Duration::from_micros(500);

pub(super) struct Outbox {
    producer: Arc<BaseProducer<Deliveries>>,
    transaction_timeout: Duration,
}

#[derive(Debug)]
pub(super) enum Failure {
    /// Nothing was committed, and the same may be sent again.
    Aborted(String),
    /// It may or may not have committed. A successor with the same id settles that.
    Broken(String),
    /// Trying again would not help.
    Refused(anyhow::Error),
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Aborted(why) | Failure::Broken(why) => anyhow!("cannot commit: {why}"),
            Failure::Refused(error) => error,
        }
    }
}

/// Each record that is still on its way holds a clone. It keeps the first error, with its topic.
#[derive(Clone, Default)]
pub(super) struct Receipt(Arc<Outcome>);
type Outcome = OnceLock<(KafkaError, String)>;

struct Deliveries(Witness);

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = Arc<Outcome>;

    fn delivery(&self, result: &DeliveryResult, outcome: Arc<Outcome>) {
        if let Err((error, record)) = result {
            outcome.get_or_init(|| (error.clone(), record.topic().to_owned()));
        }
    }
}

impl Outbox {
    /// With an id, it first ends whatever transaction an earlier holder of that id left open.
    pub fn new(connection: &Connection, layout: &Layout, id: Option<&str>) -> Result<Self> {
        Self::unstarted(connection, layout, id)?.started(id)
    }

    /// As `new`, for a service that must outlast any outage.
    pub fn serving(service: &Service, id: Option<&str>) -> Result<Self> {
        let outbox = Self::unstarted(&service.settings.connection, &service.layout, id)?;
        service.lifelines.hold(&outbox.producer);
        outbox.started(id)
    }

    fn unstarted(connection: &Connection, layout: &Layout, id: Option<&str>) -> Result<Self> {
        // A topic's limit holds for a whole batch. Single records are held to it before they get here.
        let batch_size = layout.record_limits.values().fold(512 << 10, |size, &limit| limit.min(size)).to_string();
        let mut own = vec![("message.max.bytes", "1000000000"), ("batch.size", &batch_size)];
        own.extend(id.map(|id| ("transactional.id", id)));
        let producer = Arc::new(connection.client(&own, Deliveries(Witness::default()))?);
        Ok(Self { producer, transaction_timeout: connection.transaction_timeout() })
    }

    fn started(self, id: Option<&str>) -> Result<Self> {
        if let Some(id) = id {
            (self.retrying(|| self.producer.init_transactions(Timeout::Never)))
                .map_err(|error| anyhow!("cannot start transactions with the id {id}: {}", plainly(&error)))?;
        }
        Ok(self)
    }

    pub fn serve_events(&self) {
        let mut before = i32::MAX;
        while (1..before).contains(&self.producer.in_flight_count()) {
            before = self.producer.in_flight_count();
            self.producer.poll(Duration::ZERO);
        }
    }

    pub fn send<'a>(&self, records: impl IntoIterator<Item = &'a Outgoing>) -> Receipt {
        let receipt = Receipt::default();
        for Outgoing { topic, partition, message } in records {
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
                delivery_opaque: receipt.0.clone(),
            };
            while let Err((error, unsent)) = self.producer.send(record) {
                if error.rdkafka_error_code() != Some(Code::QueueFull) {
                    receipt.0.get_or_init(|| (error, topic.to_string()));
                    return receipt;
                }
                record = unsent;
                self.pause();
            }
        }
        receipt
    }

    /// Waits until every record is acknowledged or has failed.
    pub fn wait(&self, receipt: &Receipt) -> Result<(), Failure> {
        while Arc::strong_count(&receipt.0) > 1 {
            self.pause();
        }
        let Some((error, topic)) = receipt.0.get() else { return Ok(()) };
        Err(classify(error, &format!("write to {topic}")))
    }

    pub fn fatal_error(&self) -> Option<String> {
        self.producer.client().fatal_error().map(|(_, reason)| reason)
    }

    /// `group` gives the membership that fences the transaction, or `None` where that has been lost.
    pub fn transact<'a>(
        &self,
        records: impl IntoIterator<Item = &'a Outgoing>,
        bookmarks: &Bookmarks,
        group: impl FnOnce() -> Option<ConsumerGroupMetadata>,
    ) -> Result<(), Failure> {
        let broken = |error| Failure::Broken(plainly(&error));
        self.producer.begin_transaction().map_err(broken)?;
        tracing::trace!("transaction open");
        let receipt = self.send(records);
        let offsets_sent = match group() {
            Some(group) => self.send_offsets(bookmarks, group),
            None => Err(Failure::Aborted("the partitions were lost".into())),
        };
        tracing::trace!("transaction sent, for {}", bookmarks.keys().join(", "));
        let outcome = match (self.wait(&receipt), offsets_sent) {
            (Ok(()), Ok(())) => self.retrying(|| self.producer.commit_transaction(Timeout::Never)).map_err(broken),
            (_, Err(failure @ Failure::Broken(_))) => Err(failure),
            // One failure causes others, so the one that names a remedy goes first.
            (Err(refused @ Failure::Refused(_)), _) | (_, Err(refused @ Failure::Refused(_))) => {
                let _ = self.abort();
                Err(refused)
            }
            (_, Err(failure)) | (Err(failure), _) => self.abort().map_err(broken).and(Err(failure)),
        };
        tracing::trace!("transaction over");
        outcome
    }

    /// librdkafka retries this until the transaction's time is up, so it is not tried again. Where the group's
    /// coordinator has left the cluster the call can hang for good, so it is made on a thread that can be left behind.
    fn send_offsets(&self, bookmarks: &Bookmarks, group: ConsumerGroupMetadata) -> Result<(), Failure> {
        let failed = |error| classify(&error, "commit offsets");
        let (offsets, producer) = (bookmark::to_list(bookmarks).map_err(failed)?, self.producer.clone());
        let (answer, answered) = bounded(1);
        let send = move || answer.send(producer.send_offsets_to_transaction(&offsets, &group, Timeout::Never));
        thread::Builder::new()
            .name("offsets".into())
            .spawn(send)
            .map_err(|error| Failure::Aborted(error.to_string()))?;
        match answered.recv_timeout(self.transaction_timeout * 3 / 2) {
            Ok(outcome) => outcome.map_err(failed),
            Err(_) => Err(Failure::Broken("the group's coordinator does not answer".into())),
        }
    }

    fn abort(&self) -> KafkaResult<()> {
        self.retrying(|| self.producer.abort_transaction(Timeout::Never))
    }

    /// A timeout of our own would leave the outcome unknown, so a call is repeated until it has one.
    fn retrying(&self, call: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
        loop {
            self.serve_events();
            match call() {
                Err(KafkaError::Transaction(error)) if error.is_retriable() => thread::sleep(RETRY_AFTER),
                outcome => return outcome,
            }
        }
    }

    fn pause(&self) {
        thread::sleep(LOOK_EVERY);
        self.serve_events();
    }
}

fn classify(error: &KafkaError, action: &str) -> Failure {
    let why = format!("cannot {action}: {}", plainly(error));
    match error.rdkafka_error_code() {
        _ if is_denial(error) => Failure::Refused(anyhow!("{why}; grant this user the permission")),
        Some(Code::MessageSizeTooLarge | Code::InvalidRecord | Code::InvalidTimestamp | Code::PolicyViolation) => {
            Failure::Refused(anyhow!("{why}; check the topic's settings"))
        }
        Some(Code::UnknownTopic | Code::UnknownPartition) => Failure::Refused(anyhow!("{why}; was it deleted?")),
        _ => Failure::Aborted(why),
    }
}
