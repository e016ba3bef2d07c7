//! The metrics of `serve`, each declared once. No label holds anything from a conversation.

use std::time::Duration;

use jiff::Timestamp;
use prometheus::{Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Result};

use super::registry::{Registry, SECONDS, TURNS};
use crate::codec::Reason;
use crate::dialogue::Emotion;
use crate::event::{AlertStatus, Record};
use crate::model::Usage;

/// Something that happened in a transaction. It counts when that commits, so a retry does not count twice.
#[derive(Clone, Copy, Debug)]
pub enum Observation {
    Read,
    Turn {
        received: Option<Timestamp>,
    },
    Skipped(&'static str),
    DeadLetter(Reason),
    Event(Emotion),
    /// A record of this kind of output.
    Published(&'static str),
    Alert {
        status: AlertStatus,
        stale: bool,
    },
    /// This many dialogues were forgotten after their idle time.
    Expired(usize),
}

pub struct Metrics {
    registry: Registry,
    records: IntCounter,
    turns: IntCounter,
    skipped: IntCounterVec,
    dead_letters: IntCounterVec,
    events: IntCounterVec,
    published: IntCounterVec,
    alerts: IntCounterVec,
    expired: IntCounter,
    pub loaded: IntCounter,
    lag: IntGaugeVec,
    pub live_dialogues: IntGauge,
    pub state_bytes: IntGauge,
    cache_hits: IntCounter,
    cache_disk_hits: IntCounter,
    cache_misses: IntCounter,
    tokens: IntCounter,
    pairs: IntCounter,
    batch_turns: Histogram,
    pub queue_seconds: Histogram,
    model_seconds: Histogram,
    pub commit_seconds: Histogram,
    end_to_end_seconds: Histogram,
    pub restore_seconds: Histogram,
    pub restored_records: IntCounter,
    pub transactions: IntCounterVec,
    pub rollbacks: IntCounter,
}

impl Metrics {
    pub(super) fn new(registry: &Registry) -> Result<Self> {
        let emotions: Vec<_> = Emotion::SCORED.into_iter().chain([Emotion::Unknown]).map(Emotion::name).collect();
        let reasons = Reason::ALL.map(Reason::label);
        Ok(Self {
            records: registry.counter("records_total", "Records read from the input topics.")?,
            turns: registry.counter("turns_total", "Posts and edits taken in, skipped ones included.")?,
            skipped: registry.counters(
                "skipped_total",
                "Records and turns that gave no event.",
                "reason",
                &["blank", "repeated"],
            )?,
            dead_letters: registry.counters(
                "dead_letters_total",
                "Records that could not be used.",
                "reason",
                &reasons,
            )?,
            events: registry.counters("events_total", "Emotion events, without retractions.", "emotion", &emotions)?,
            alerts: registry.counters(
                "alerts_total",
                "Alerts raised for a fresh turn, raised stale, escalated and cleared.",
                "status",
                &["raised", "stale", "escalated", "cleared"],
            )?,
            published: registry.counters(
                "published_total",
                "Records published on each output.",
                "output",
                &Record::KINDS,
            )?,
            expired: registry.counter("dialogues_expired_total", "Dialogues forgotten after their idle time.")?,
            loaded: registry.counter("dialogues_loaded_total", "Dialogues read back from disk into the cache.")?,
            lag: registry.gauges(
                "lag",
                "Offsets not yet committed, in each partition owned here.",
                &["topic", "partition"],
            )?,
            live_dialogues: registry.gauge("live_dialogues", "Dialogues whose context is kept here.")?,
            state_bytes: registry.gauge("state_bytes", "An estimate of the memory that the cached ones take.")?,
            cache_hits: registry.counter("cache_hits_total", "Texts whose vectors the model had at hand.")?,
            cache_disk_hits: registry.counter("cache_disk_hits_total", "The cache hits that were read from disk.")?,
            cache_misses: registry.counter("cache_misses_total", "Texts that the model had to encode.")?,
            tokens: registry.counter("tokens_total", "Tokens encoded.")?,
            pairs: registry.counter("pairs_total", "Pairs of a target and a candidate that were scored.")?,
            batch_turns: registry.histogram("batch_turns", "Turns in a batch of the model.", TURNS)?,
            queue_seconds: registry.histogram(
                "queue_seconds",
                "From a turn's Kafka timestamp to its batch.",
                SECONDS,
            )?,
            model_seconds: registry.histogram("model_seconds", "A batch's time in the model.", SECONDS)?,
            commit_seconds: registry.histogram("commit_seconds", "A transaction's time, retries included.", SECONDS)?,
            end_to_end_seconds: registry.histogram(
                "end_to_end_seconds",
                "From a turn's Kafka timestamp to its commit.",
                SECONDS,
            )?,
            restore_seconds: registry.histogram(
                "restore_seconds",
                "The time to restore one partition's state.",
                SECONDS,
            )?,
            restored_records: registry
                .counter("restored_records_total", "Records of the state topic read by restores.")?,
            transactions: registry.counters(
                "transactions_total",
                "Transactions.",
                "outcome",
                &["committed", "failed"],
            )?,
            rollbacks: registry.counter("rollbacks_total", "Returns to the last commit, dropping the work since.")?,
            registry: registry.clone(),
        })
    }

    pub fn count<'a>(&self, observations: impl IntoIterator<Item = &'a Observation>) {
        let now = Timestamp::now();
        for observation in observations {
            match *observation {
                Observation::Read => self.records.inc(),
                Observation::Turn { received } => {
                    self.turns.inc();
                    self.end_to_end_seconds.observe(seconds_since(received, now));
                }
                Observation::Skipped(reason) => self.skipped.with_label_values(&[reason]).inc(),
                Observation::DeadLetter(reason) => self.dead_letters.with_label_values(&[reason.label()]).inc(),
                Observation::Event(emotion) => self.events.with_label_values(&[emotion.name()]).inc(),
                Observation::Published(output) => self.published.with_label_values(&[output]).inc(),
                Observation::Alert { status: AlertStatus::Cleared, .. } => {
                    self.alerts.with_label_values(&["cleared"]).inc()
                }
                Observation::Alert { status: AlertStatus::Escalated, .. } => {
                    self.alerts.with_label_values(&["escalated"]).inc()
                }
                Observation::Alert { stale, .. } => {
                    self.alerts.with_label_values(&[if stale { "stale" } else { "raised" }]).inc()
                }
                Observation::Expired(count) => self.expired.inc_by(count as u64),
            }
        }
    }

    pub fn model_ran(&self, turns: usize, took: Duration, usage: Usage) {
        self.batch_turns.observe(turns as f64);
        self.model_seconds.observe(took.as_secs_f64());
        self.cache_hits.inc_by(usage.cache_hits);
        self.cache_disk_hits.inc_by(usage.disk_hits);
        self.cache_misses.inc_by(usage.cache_misses);
        self.tokens.inc_by(usage.tokens);
        self.pairs.inc_by(usage.pairs);
    }

    /// By topic and partition. Any that is left out has gone to another instance.
    pub fn set_lags(&self, lags: impl IntoIterator<Item = ([String; 2], i64)>) {
        let _no_scrape = self.registry.hold_scrapes();
        self.lag.reset();
        lags.into_iter().for_each(|(labels, lag)| self.lag.with_label_values(&labels).set(lag));
    }
}

/// A time that is missing or in the future counts as now.
pub fn seconds_since(then: Option<Timestamp>, now: Timestamp) -> f64 {
    then.map_or(0., |then| now.duration_since(then).as_secs_f64().max(0.))
}
