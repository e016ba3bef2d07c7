//! The analyzer on a scripted model, which reads a turn's emotion from its first word and signals from their names.

mod alerts;
mod deletes;
mod escalation;
mod identity;
mod masking;
mod state;
mod summaries;
mod waiting;

use jiff::SignedDuration;

use super::*;
use crate::alerting::AlertingConfig;
use crate::dialogue::{Action, Emotion, Limits, Role, Scores, Signal, Window};
use crate::event::{Alert, AlertStatus, EmotionEvent, Quote, Summary};
use crate::model::bundle::{Kind, Precision};
use crate::model::{Pair, Prediction, Usage};
use crate::state::{Entry, Storage};

struct Scripted(Info);

impl Model for Scripted {
    fn info(&self) -> &Info {
        &self.0
    }

    /// The cause is the whole of the turn before, or of the target where it opens the dialogue.
    fn predict(&mut self, windows: &[Window], _: Pairs) -> Result<Vec<Prediction>> {
        let predict = |window: &Window| {
            let (emotion, score) = match window.target().text.split(' ').next() {
                Some("furious") => (Emotion::Anger, 0.99),
                Some("annoyed") => (Emotion::Anger, 0.7),
                Some("worried") => (Emotion::Fear, 0.7),
                Some("glad") => (Emotion::Happiness, 0.9),
                _ => (Emotion::Neutral, 1.0),
            };
            let distance = usize::from(window.candidates().len() > 1);
            let bytes = 0..window.candidates()[distance].text.len();
            let scores = Scores::from_fn(|scored| if scored == emotion { score } else { 0.0 });
            Prediction {
                emotion,
                scores,
                signals: Signal::ALL
                    .into_iter()
                    .filter(|signal| window.target().text.contains(signal.name()))
                    .collect(),
                pairs: vec![Pair { distance, confidence: 0.8, is_cause: true, bytes, feeling: None }],
                ..Prediction::default()
            }
        };
        Ok(windows.iter().map(predict).collect())
    }

    /// As on a GPU, where results are published while the model works on.
    fn windows_at_once(&self) -> usize {
        7
    }

    fn time_bare(&mut self, _: &[Window]) -> Result<Duration> {
        unreachable!("the analyzer times nothing")
    }

    fn forget(&mut self, _: &str) {}

    fn take_usage(&mut self) -> Usage {
        Usage::default()
    }
}

fn minute(minutes: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_mins(minutes)
}

fn settings() -> AnalyzerConfig {
    AnalyzerConfig {
        mask: crate::event::Mask::On { key: String::new() },
        limits: Limits { window: 8, idle: Duration::from_hours(24), bytes: 1 << 24 },
        include_text: false,
        all_pairs: false,
        alerting: AlertingConfig::default(),
    }
}

fn shard(settings: &AnalyzerConfig) -> Shard {
    Shard::open(settings, 1, Storage::Memory).unwrap().with_changelog()
}

/// An analyzer of one shard, with its compacted changelog.
struct Service {
    analyzer: Analyzer,
    log: BTreeMap<Vec<u8>, Vec<u8>>,
    now: Timestamp,
}

impl Service {
    fn new(settings: AnalyzerConfig) -> Self {
        let info = Info {
            id: "scripted".into(),
            kind: Kind::Cached,
            precision: Precision::Int8,
            device: String::new(),
            threads: 1,
        };
        let mut analyzer = Analyzer::new(Box::new(Scripted(info)), settings);
        analyzer.adopt(0, shard(&analyzer.settings));
        Self { analyzer, log: BTreeMap::new(), now: minute(0) }
    }

    fn send(&mut self, changes: impl IntoIterator<Item = Change>) -> Vec<Record> {
        let mut batch = Batch::default();
        changes.into_iter().for_each(|change| batch.push(0, change));
        let output = self.analyzer.analyze(batch, self.now);
        self.commit(output)
    }

    fn wait_until(&mut self, now: Timestamp) -> Vec<Record> {
        self.now = now;
        let output = self.analyzer.advance(0, now);
        self.commit(output)
    }

    fn commit(&mut self, output: Result<Output>) -> Vec<Record> {
        for Entry { key, value } in self.analyzer.shard(0).unwrap().take_changelog() {
            match value {
                Some(value) => self.log.insert(key, value),
                None => self.log.remove(&key),
            };
        }
        output.unwrap().records
    }

    fn restart(&mut self) {
        let mut shard = shard(&self.analyzer.settings);
        for (key, value) in self.log.clone() {
            shard.restore(&Entry { key, value: Some(value) }).unwrap();
        }
        self.analyzer.adopt(0, shard);
    }

    fn stores(&self, words: &str) -> bool {
        self.log.values().any(|value| String::from_utf8_lossy(value).contains(words))
    }
}

fn act(action: Action) -> Change {
    Change { action, dialogue_id: Some("chat".into()), ..Change::default() }
}

fn act_on(action: Action, turn_id: usize, text: &str) -> Change {
    Change { turn_id: Some(turn_id.to_string().into()), text: text.into(), ..act(action) }
}

/// `speaker: text`. Sam is an agent, Bot a bot, Ann a customer, and others have no role.
fn post(turn_id: usize, line: &str) -> Change {
    let (speaker, text) = line.split_once(": ").unwrap();
    let role = [("sam", Role::Agent), ("bot", Role::Bot), ("ann", Role::Customer)];
    let role = role.into_iter().find(|known| known.0 == speaker);
    Change { speaker: Some(speaker.into()), role: role.map(|known| known.1), ..act_on(Action::Post, turn_id, text) }
}

fn chat(lines: &[&str]) -> Vec<Change> {
    lines.iter().enumerate().map(|(turn_id, line)| post(turn_id, line)).collect()
}

fn events(records: &[Record]) -> Vec<EmotionEvent> {
    records.iter().filter_map(|record| if let Record::Emotion(it) = record { Some(it.clone()) } else { None }).collect()
}

fn of_tenant(tenant: &str, change: Change) -> Change {
    Change { tenant: Some(tenant.into()), ..change }
}

fn alerts(records: &[Record]) -> Vec<Alert> {
    records
        .iter()
        .filter_map(|record| if let Record::Alert(alert) = record { Some(alert.clone()) } else { None })
        .collect()
}

fn summaries(records: &[Record]) -> Vec<Summary> {
    records.iter().filter_map(|record| if let Record::Summary(it) = record { Some(it.clone()) } else { None }).collect()
}

fn words(quotes: &[Quote]) -> Vec<&str> {
    quotes.iter().map(|quote| &*quote.span.text).collect()
}

/// Each alert as the turn that raised or escalated it, or as what cleared it.
fn told(records: &[Record]) -> Vec<String> {
    let tell = |alert: Alert| match (alert.cleared_by, alert.status) {
        (Some(by), _) => format!("{by:?}"),
        (None, AlertStatus::Escalated) => format!("{} escalated", alert.turn_id.unwrap()),
        (None, _) => alert.turn_id.unwrap().into(),
    };
    alerts(records).into_iter().map(tell).collect()
}

fn with_rules(rules: &[&str]) -> Service {
    let mut settings = settings();
    settings.alerting.rules = rules.iter().map(|rule| rule.parse().unwrap()).collect();
    Service::new(settings)
}

fn under(rules: &[&str], lines: &[&str]) -> Vec<String> {
    told(&with_rules(rules).send(chat(lines)))
}
