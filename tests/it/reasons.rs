//! `emocause reasons`. No threshold was chosen on the wordings in `data/faults.json`.

use std::collections::BTreeMap;
use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::common::events::{complaint, event, feeling, with};
use crate::common::{Finished, analyze, emocause, lines, run};

fn command(options: &[&str], events: &[Value]) -> Finished {
    run(emocause().arg("reasons").args(options), lines(events))
}

fn reasons(options: &[&str], events: &[Value]) -> Vec<Value> {
    command(&[&["--format", "json"], options].concat(), events).exited(0).json_lines()
}

fn ranking(reasons: &[Value]) -> Vec<(&str, u64)> {
    reasons.iter().map(|reason| (reason["label"].as_str().unwrap(), reason["count"].as_u64().unwrap())).collect()
}

fn faults() -> BTreeMap<String, Vec<String>> {
    serde_json::from_str(include_str!("data/faults.json")).unwrap()
}

/// How many of the reason's dialogues were planted for the fault.
fn planted(reason: &Value, fault: &str) -> usize {
    reason["dialogue_ids"].as_array().unwrap().iter().filter(|id| id.as_str().unwrap().starts_with(fault)).count()
}

/// The same complaint in `count` dialogues, some hours ago.
fn burst(text: &str, count: usize, hours_ago: i64) -> Vec<Value> {
    let time = json!({"timestamp": Timestamp::now() - SignedDuration::from_hours(hours_ago)});
    (0..count).map(|at| with(complaint(&format!("{text} {hours_ago} {at}"), text), time.clone())).collect()
}

#[test]
fn an_outage_in_twenty_wordings_ranks_first_among_500_dialogues() {
    let mut turns = Vec::new();
    for file in ["written_train", "written_valid"] {
        for line in fs::read_to_string(format!("{}/data/{file}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap().lines() {
            let dialogue: Value = serde_json::from_str(line).unwrap();
            let id = json!({"dialogue_id": dialogue["dialogue_id"]});
            turns.extend(dialogue["turns"].as_array().unwrap().iter().map(|turn| with(turn.clone(), id.clone())));
        }
    }
    let outbursts = ["This is ridiculous", "I am so fed up", "Absolutely useless", "Really not happy"];
    for (fault, wordings) in faults() {
        for (at, wording) in wordings.iter().enumerate() {
            let text = format!("{}, {wording}!", outbursts[at % outbursts.len()]);
            let said = [("agent", "Hello, how can I help?"), ("customer", &text)];
            turns.extend(said.map(
                |(role, text)| json!({"dialogue_id": format!("planted {fault} {at}"), "role": role, "text": text}),
            ));
        }
    }
    let events = analyze(&[], &turns);
    let mut outcomes = Vec::new();
    for fault in faults().keys().map(|fault| format!("planted {fault}")) {
        let other_fault = |id: &str| id.starts_with("planted") && !id.starts_with(&fault);
        let events: Vec<_> =
            events.iter().filter(|it| !other_fault(it["dialogue_id"].as_str().unwrap())).cloned().collect();
        let reasons = reasons(&["--top", "5"], &events);
        let (rank, most) =
            (1..).zip(&reasons).map(|(rank, it)| (rank, planted(it, &fault))).max_by_key(|it| it.1).unwrap();
        println!("{fault}: {most} of 20 in the reason of rank {rank}, of {:?}", ranking(&reasons));
        outcomes.push((rank, most));
    }
    assert!(outcomes.iter().all(|&(rank, most)| rank == 1 && most >= 15), "{outcomes:?}");
}

#[test]
fn different_faults_do_not_merge() {
    let mut events = Vec::new();
    for (fault, wordings) in faults() {
        events.extend(wordings.iter().enumerate().map(|(at, text)| complaint(&format!("{fault} {at}"), text)));
    }
    let reasons = reasons(&[], &events);
    assert!(ranking(&reasons).is_sorted_by(|a, b| a.1 >= b.1));
    for fault in faults().keys() {
        let largest = reasons.iter().max_by_key(|reason| planted(reason, fault)).unwrap();
        let (own, all) = (planted(largest, fault), largest["count"].as_u64().unwrap() as usize);
        assert!(own >= 15 && all - own <= 2, "{fault}: {largest}");
        assert_eq!((&largest["quotes"][0], largest["quotes"].as_array().unwrap().len()), (&largest["label"], 5));
    }
}

#[test]
fn a_rant_counts_once_and_vague_complaints_not_at_all() {
    let rant = (0..9).map(|turn| with(complaint("rant", "my parcel is lost"), json!({"turn_id": turn.to_string()})));
    let spam = burst("the lift is broken", 5, 1)
        .into_iter()
        .map(|it| with(it, json!({"dialogue_id": null, "speaker": "bob"})));
    let mut events: Vec<_> = rant.chain(spam).chain(burst("it's still not working", 9, 1)).collect();
    for (dialogue, role) in [("a", "agent"), ("b", "agent"), ("c", "bot"), ("d", "customer")] {
        let refusal = event(dialogue, 0, role, "Sorry, no refunds on sale items.");
        events.push(feeling(
            event(dialogue, 1, "customer", "What?!"),
            "anger",
            &[(&refusal, "no refunds on sale items")],
        ));
    }
    let reasons = reasons(&[], &events);
    assert_eq!(ranking(&reasons)[0], ("no refunds on sale items", 4));
    assert_eq!(ranking(&reasons).iter().map(|reason| reason.1).collect::<Vec<_>>(), [4, 1, 1]);
    assert_eq!(
        ["speakers", "agent_share", "bot_share"].map(|field| reasons[0][field].as_f64().unwrap()),
        [4.0, 0.5, 0.25]
    );
    assert!(command(&[], &events).exited(0).stdout.contains("Left out: 9 "));
}

#[test]
fn a_period_is_compared_with_the_one_before() {
    let texts = ["my parcel is lost", "I was charged twice", "the app crashes", "the hotel room is dirty"];
    let counts = texts.iter().zip([(20, 18), (12, 2), (5, 0), (1, 12)]);
    let mut events: Vec<_> =
        counts.flat_map(|(text, (now, before))| [burst(text, now, 2), burst(text, before, 40)].concat()).collect();
    events.extend(burst(texts[2], 30, 100));
    let found = reasons(&["--since", "24h"], &events);
    let trends: Vec<_> = found.iter().map(|it| json!([it["count"], it["previous_count"], it["trend"]])).collect();
    assert_eq!(json!(trends), json!([[20, 18, "steady"], [12, 2, "rising"], [5, 0, "new"], [1, 12, "falling"]]));
    let text = command(&["--since", "24h", "--top", "2"], &events).exited(0).stdout;
    assert!(
        text.contains("NEW the app crashes") && text.contains("12 dialogues (+10)") && !text.contains("hotel"),
        "{text}"
    );

    let uncompared = reasons(&["--since", "24h"], &burst(texts[0], 5, 2));
    assert_eq!((&uncompared[0]["count"], &uncompared[0]["trend"]), (&json!(5), &Value::Null));
    let old = burst(texts[0], 5, 100);
    assert!(command(&["--since", "24h"], &old).exited(0).stderr.contains("add --until"));
    assert_eq!(ranking(&reasons(&["--since", "24h", "--until", "4d"], &old)), [(texts[0], 5)]);
}

#[test]
fn emotions_are_chosen_and_meta_splits() {
    let mut events = burst("my parcel is lost", 6, 1);
    for (event, queue) in events.iter_mut().zip(["post", "post", "post", "vip", "vip"]) {
        event["meta"] = json!({"queue": queue});
    }
    events.push(with(complaint("glad", "you upgraded my room"), json!({"emotion": "happiness"})));
    let split: Vec<_> =
        reasons(&["--by", "queue"], &events).iter().map(|it| json!([it["meta"]["queue"], it["count"]])).collect();
    assert_eq!(json!(split), json!([["post", 3], ["vip", 2], [null, 1]]));
    assert_eq!(ranking(&reasons(&["--emotion", "happiness"], &events)), [("you upgraded my room", 1)]);
    assert!(command(&["--by", "qeue"], &events).exited(0).stderr.contains("no event has `qeue`"));
}

#[test]
fn deleted_and_edited_words_are_not_quoted() {
    let mut events = vec![complaint("kept", "my parcel is lost")];
    let endings = [json!({"retracted": true}), json!({"text": "sorry"}), json!({"retracted": true, "turn_id": null})];
    for (dialogue, ending) in ["deleted", "edited", "gone"].into_iter().zip(endings) {
        let secret = event(dialogue, 0, "agent", "a secret");
        let outburst = feeling(event(dialogue, 1, "customer", "No!"), "anger", &[(&secret, "secret")]);
        let revised = with(event(dialogue, 0, "agent", ""), json!({"event_id": dialogue, "revision": 1}));
        events.extend([secret, outburst, with(revised, ending)]);
    }
    for format in ["text", "json", "html"] {
        let output = command(&["--format", format], &events).exited(0).stdout;
        assert!(output.contains("my parcel is lost") && !output.contains("secret"), "{format}");
    }
}

#[test]
fn bad_input_is_named_and_quotes_stay_text() {
    let good = complaint("a", "my parcel \u{1b}[2J is\nlost");
    let damaged = with(good.clone(), json!({"revision": "private"}));
    let mixed = command(&[], &[good, json!({"event_id": "1", "alert_id": "2"}), damaged]).exited(1);
    assert!(
        mixed.stdout.contains("1. my parcel") && !mixed.stdout.contains(['\u{1b}']) && !mixed.stdout.contains("\nlost")
    );
    assert!(mixed.stderr.contains("line 3") && !mixed.stderr.contains("line 2") && !mixed.stderr.contains("private"));
    assert!(command(&[], &[json!({"text": "a turn"})]).exited(1).stderr.contains("emocause analyze"));
    assert_eq!(reasons(&[], &[]), [Value::Null; 0]);
    for misuse in [["--since", "24"], ["--since", "2999-01-01"], ["--emotion", "neutral"], ["--until", "1h"]] {
        assert!(command(&misuse, &[]).exited(2).stderr.contains(misuse[0]));
    }
}
