//! Made-up dialogues, and the comparison of `serve`'s output with `analyze`'s.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::common::analyze;

const CUSTOMER: [&str; 8] = [
    "Hello, I have a question about order #.",
    "Parcel # still has not arrived and I needed it on Friday.",
    "Are you kidding me? I am furious, I paid # for this!",
    "That is wonderful, thank you so much! 😊 (ticket #)",
    "I am really worried that someone has got into account #.",
    "Désolée, but the café refused voucher # again.",
    "This is the worst service ever, # days and nothing.",
    "Fine. The number is #.",
];
const AGENT: [&str; 5] = [
    "We cannot refund order #.",
    "Good news: I have sent # back to your card.",
    "Let me look up case # for you.",
    "Your booking # was cancelled by mistake.",
    "The fee has gone up to # a month.",
];

/// `dialogues` of `length` turns, a few of them going on at any time. The timestamps are long past.
pub fn chats(dialogues: usize, length: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed((dialogues * length) as u64);
    let start: Timestamp = "2020-01-01T00:00:00Z".parse().unwrap();
    let together = (0..dialogues).chunks(20);
    let order = together.into_iter().flat_map(|some| (0..length).cartesian_product(some.collect_vec()));
    let turn = |(index, (position, dialogue)): (usize, (usize, usize))| {
        let (role, lines) = if position % 2 == 0 { ("customer", &CUSTOMER[..]) } else { ("agent", &AGENT[..]) };
        json!({
            "dialogue_id": format!("chat-{dialogue}"),
            "turn_id": position.to_string(),
            "role": role,
            "text": random.choice(lines).unwrap().replace('#', &random.u32(10..9999).to_string()),
            "timestamp": start + SignedDuration::from_millis(index as i64 * 10),
        })
    };
    order.enumerate().map(turn).collect()
}

/// A turn that entered its dialogue twice would shift the positions that stand in for these ids.
pub fn without_turn_ids(mut turns: Vec<Value>) -> Vec<Value> {
    turns.iter_mut().for_each(|turn| drop(turn.as_object_mut().unwrap().remove("turn_id")));
    turns
}

#[track_caller]
pub fn assert_as_analyzed(events: &[Value], turns: &[Value]) {
    let (mut expected, mut events) = (analyze(&[], turns), events.to_vec());
    if turns.iter().any(|turn| turn["turn_id"].is_null()) {
        // Their event ids derive from where they were read.
        for event in expected.iter_mut().chain(&mut events) {
            event["event_id"] = json!(format!("{}/{}", event["dialogue_id"], event["turn_id"]));
        }
    }
    let differences = Differences::between(&expected, &events);
    assert_eq!(differences.counts(), [0; 4], "{differences:?}");
}

#[derive(Debug, Default)]
pub struct Differences {
    pub lost: usize,
    pub repeated: usize,
    /// Not as expected, or not expected at all.
    pub differing: usize,
    /// Dialogues whose records came in another order.
    pub disordered: usize,
    pub example: Option<String>,
}

impl Differences {
    pub fn between(expected: &[Value], found: &[Value]) -> Self {
        let id = |record: &Value| record["event_id"].as_str().unwrap().to_owned();
        let mut unmatched: BTreeMap<_, _> = expected.iter().map(|record| (id(record), record)).collect();
        assert_eq!(unmatched.len(), expected.len(), "event ids collide");
        let distinct = found.iter().unique_by(|record| id(record)).collect_vec();
        let mut differences = Self { repeated: found.len() - distinct.len(), ..Self::default() };
        for record in &distinct {
            let wanted = unmatched.remove(&id(record));
            if !wanted.is_some_and(|wanted| agree(wanted, record)) {
                differences.differing += 1;
                differences.example.get_or_insert(format!("expected {}, found {record}", json!(wanted)));
            }
        }
        differences.lost = unmatched.len();
        differences.example = differences.example.or(unmatched.values().next().map(|record| format!("lost {record}")));
        let dialogue = |record: &Value| (record["dialogue_id"].as_str().map(String::from), id(record));
        let wanted = expected.iter().map(dialogue).filter(|(_, id)| !unmatched.contains_key(id)).into_group_map();
        let order = distinct.into_iter().map(dialogue).into_group_map();
        differences.disordered =
            wanted.iter().filter(|(key, ids)| key.is_some() && order.get(key) != Some(ids)).count();
        differences
    }

    pub fn counts(&self) -> [usize; 4] {
        [self.lost, self.repeated, self.differing, self.disordered]
    }
}

/// Equal, with scores within the contract's 1e-3.
fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() <= 1e-3,
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b)),
        (Value::Object(a), Value::Object(b)) => a.keys().eq(b.keys()) && a.iter().all(|(key, a)| agree(a, &b[key])),
        _ => a == b,
    }
}
