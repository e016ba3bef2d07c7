//! `emocause reasons`.

mod blame;
mod catalog;
mod scoring;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

use emocause::{Analyzer, Error, ReasonOptions};
use itertools::Itertools;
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
    serde_json::from_str(include_str!("../data/faults.json")).unwrap()
}

/// How many of the reason's dialogues were planted for the fault.
fn planted(reason: &Value, fault: &str) -> usize {
    reason["dialogue_ids"].as_array().unwrap().iter().filter(|id| id.as_str().unwrap().starts_with(fault)).count()
}

/// The same complaint in `count` dialogues, some hours ago.
fn burst(text: &str, count: usize, hours_ago: i64) -> Vec<Value> {
    at_hours_ago((0..count).map(|at| complaint(&format!("{text} {hours_ago} {at}"), text)).collect(), hours_ago)
}

/// Each row by its columns' names.
fn table(options: &[&str], events: &[Value]) -> Vec<BTreeMap<String, String>> {
    let csv = command(&[&["--format", "csv"], options].concat(), events).exited(0).stdout;
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// A complaint for each of the wordings, in dialogues that are named for their fault.
fn wordings(fault: &str, which: Range<usize>) -> Vec<Value> {
    let wordings = &faults()[fault];
    which.map(|at| complaint(&format!("{fault} {at}"), &wordings[at])).collect()
}

/// The turns of the project's 504 written support chats.
fn written_turns() -> Vec<Value> {
    let mut turns = Vec::new();
    for file in ["written_train", "written_valid"] {
        for line in fs::read_to_string(format!("{}/data/{file}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap().lines() {
            let dialogue: Value = serde_json::from_str(line).unwrap();
            let id = json!({"dialogue_id": dialogue["dialogue_id"]});
            turns.extend(dialogue["turns"].as_array().unwrap().iter().map(|turn| with(turn.clone(), id.clone())));
        }
    }
    turns
}

fn at_hours_ago(events: Vec<Value>, hours: i64) -> Vec<Value> {
    let time = json!({"timestamp": Timestamp::now() - SignedDuration::from_hours(hours)});
    events.into_iter().map(|event| with(event, time.clone())).collect()
}

#[test]
fn an_outage_among_500_dialogues_is_one_reason_and_the_only_one_flagged() {
    let mut turns = written_turns();
    let outbursts = ["This is ridiculous", "I am so fed up", "Absolutely useless", "Really not happy"];
    for (at, wording) in faults()["streaming"].iter().enumerate() {
        let text = format!("{}, {wording}!", outbursts[at % outbursts.len()]);
        let said = [("agent", "Hello, how can I help?"), ("customer", &text)];
        turns.extend(
            said.map(|(role, text)| json!({"dialogue_id": format!("planted {at}"), "role": role, "text": text})),
        );
    }
    let (events, mut random) = (analyze(&["--include-text"], &turns), fastrand::Rng::with_seed(1));
    let dialogues = events.chunk_by(|a, b| a["dialogue_id"] == b["dialogue_id"]).flat_map(|events| {
        let is_planted = events[0]["dialogue_id"].as_str().unwrap().starts_with("planted");
        at_hours_ago(events.to_vec(), if is_planted || random.bool() { 2 } else { 40 })
    });
    let reasons = reasons(&["--since", "24h", "--top", "10"], &dialogues.collect_vec());
    let flagged = reasons.iter().filter(|reason| reason["trend"] != "steady").collect_vec();
    let [outage] = flagged[..] else { panic!("{flagged:?}") };
    let own = planted(outage, "planted");
    assert!(own >= 14 && 5 * own >= 3 * outage["count"].as_u64().unwrap() as usize, "{outage}");
    assert!(
        ["stream", "video", "play"].iter().any(|word| outage["label"].as_str().unwrap().contains(word)),
        "{outage}"
    );
}

#[test]
fn different_faults_do_not_merge_and_each_label_is_true_of_its_group() {
    let events = faults().keys().flat_map(|fault| wordings(fault, 0..20)).collect_vec();
    let reasons = reasons(&[], &events);
    assert!(ranking(&reasons).is_sorted_by(|a, b| a.1 >= b.1));
    for fault in faults().keys() {
        let largest = reasons.iter().max_by_key(|reason| planted(reason, fault)).unwrap();
        let (own, all) = (planted(largest, fault), largest["count"].as_u64().unwrap() as usize);
        assert!(own >= 15 && all - own <= 2, "{fault}: {largest}");
        assert_eq!(largest["quotes"].as_array().unwrap().len(), 5);
        let words = largest["label"].as_str().unwrap().split(", ").collect_vec();
        let holders =
            |word: &str| faults()[fault].iter().filter(|text| text.contains(&word[..4.min(word.len())])).count();
        assert!(words.len() <= 3 && words.iter().all(|word| holders(word) >= 3), "{fault}: {words:?}");
    }
    let reversed = events.into_iter().rev().collect_vec();
    assert_eq!(self::reasons(&[], &reversed), reasons, "the order of the input has no say");
}

#[test]
fn the_words_around_a_cause_are_read_and_a_turn_with_no_cause_counts() {
    let said = |dialogue: &str, text: &str| event(dialogue, 0, "customer", text);
    let (power, coupon) =
        (said("a", "the power went off and it is still off"), said("b", "my coupon failed and it is still off"));
    let later =
        |dialogue, opening| feeling(event(dialogue, 1, "customer", "Ugh!"), "anger", &[(opening, "it is still off")]);
    let unexplained = feeling(said("c", "you sent me the wrong shoes"), "anger", &[]);
    let events = [
        power.clone(),
        coupon.clone(),
        later("a", &power),
        later("b", &coupon),
        unexplained,
        said("d", "my invoice is missing"),
    ];
    let quotes = |options| table(options, &events).into_iter().map(|row| row["quote"].clone()).collect_vec();
    let text = |at: usize| events[at]["text"].as_str().unwrap();
    assert_eq!(quotes(&[]), [0, 1, 4].map(text));
    assert_eq!(quotes(&["--emotion", "any"]), [0, 1, 4, 5].map(text));

    let bare = events.map(|event| with(event, json!({"text": null})));
    let stderr = command(&[], &bare).exited(0).stderr;
    assert_eq!(stderr.matches("--include-text").count(), 1, "{stderr}");
}

#[test]
fn within_a_topic_the_reasons_are_its_faults_and_not_the_topic() {
    let mut events = wordings("streaming", 0..20);
    for (fault, at) in ["email", "power"].into_iter().cartesian_product(0..12) {
        let text = format!("@acme Zorblax Home Premium Plus: {}", faults()[fault][at]);
        events.push(complaint(&format!("{fault} {at}"), &text));
    }
    let reasons = reasons(&["--match", "ZORBLAX"], &events);
    assert_eq!(reasons.iter().map(|reason| planted(reason, "streaming")).sum::<usize>(), 0);
    for fault in ["email", "power"] {
        let own = reasons[..2].iter().find(|it| planted(it, fault) >= 9).unwrap_or_else(|| panic!("{reasons:?}"));
        let label = own["label"].as_str().unwrap();
        assert!(
            own["count"].as_u64() <= Some(13) && !["zorblax", "premium", "acme"].iter().any(|it| label.contains(it))
        );
    }
}

#[test]
fn tenants_are_kept_apart_unless_mixing_is_asked_for() {
    let of = |tenant: &str, text| with(complaint("1", text), json!({"tenant": tenant}));
    let events = [
        of("a", "my parcel is lost, says Ann"),
        of("b", "my parcel is lost, says Bob"),
        complaint("1", "my parcel is lost"),
    ];
    let found =
        |options| reasons(options, &events).iter().map(|it| json!([it["tenant"], it["count"]])).collect::<Value>();
    assert_eq!(found(&[]), json!([[null, 1], ["a", 1], ["b", 1]]));
    assert_eq!(found(&["--mix-tenants"]), json!([[null, 3]]));
    assert_eq!(found(&["--tenant", ""]), json!([[null, 1]]));
    assert!(command(&[], &events).exited(0).stdout.contains("tenant: b"));
    for format in ["text", "json", "csv", "html"] {
        let output = command(&["--tenant", "a", "--format", format], &events).exited(0).stdout;
        assert!(output.contains("says Ann") && !output.contains("says Bob"), "{format}");
    }
    assert!(command(&["--tenant", "c"], &events).exited(0).stderr.contains("--tenant"));
}

#[test]
fn csv_has_every_dialogue_with_its_main_reason_first() {
    let (opening, refusal) =
        (event("two", 0, "customer", "my parcel is lost"), event("two", 1, "agent", "We never give refunds."));
    let (opening_words, refusal_words) = ((&opening, "parcel is lost"), (&refusal, "We never give refunds"));
    let mut events = vec![
        opening.clone(),
        feeling(event("two", 2, "customer", "What?"), "anger", &[opening_words, refusal_words]),
        feeling(event("two", 3, "customer", "No!"), "anger", &[refusal_words]),
        complaint("vague", "this is ridiculous"),
        complaint("=1+1", "=HYPERLINK(\"x\") my parcel is lost"),
    ];
    events.extend(burst("my parcel is lost", 3, 1));
    let rows = table(&[], &events);
    let of = |id: &str, column: &str| {
        rows.iter().filter(|row| row["dialogue_id"] == id).map(|row| row[column].clone()).collect_vec()
    };
    assert_eq!(of("two", "quote"), ["my parcel is lost", "We never give refunds"]);
    assert_eq!(of("vague", "reason_id"), ["no-fault"]);
    assert!(of("'=1+1", "quote")[0].starts_with("'=") && rows.len() == 7);
    assert!(table(&["--top", "1"], &events).iter().map(|row| &row["reason_id"]).all_equal());
}

#[test]
fn the_library_gives_what_the_command_does() {
    let events = [wordings("power", 0..6), wordings("email", 0..4)].concat();
    let mut analyzer = Analyzer::builder().install_runtime(true).threads(1).build().unwrap();
    let found = analyzer.reasons(&events, &ReasonOptions::default()).unwrap();
    assert_eq!(serde_json::to_value(found).unwrap(), json!(reasons(&[], &events)));
    let wrong = ReasonOptions { emotion: vec!["cross".into()], ..ReasonOptions::default() };
    assert!(matches!(analyzer.reasons(&events, &wrong), Err(Error::Setting { name: "emotion", .. })));
    let turns = [events[0].clone(), json!({"text": "a turn"})];
    assert!(matches!(analyzer.reasons(turns, &ReasonOptions::default()), Err(Error::BadEvent { index: 1, .. })));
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
    let counts = texts.iter().zip([(60, 58), (26, 4), (12, 0), (1, 22)]);
    let mut events: Vec<_> =
        counts.flat_map(|(text, (now, before))| [burst(text, now, 2), burst(text, before, 40)].concat()).collect();
    events.extend(burst(texts[2], 30, 100));
    let found = reasons(&["--since", "24h"], &events);
    let trends: Vec<_> = found.iter().map(|it| json!([it["count"], it["previous_count"], it["trend"]])).collect();
    assert_eq!(json!(trends), json!([[60, 58, "steady"], [26, 4, "rising"], [12, 0, "new"], [1, 22, "falling"]]));
    let text = command(&["--since", "24h", "--top", "2"], &events).exited(0).stdout;
    assert!(
        text.contains("NEW the app crashes") && text.contains("26 dialogues (+22)") && !text.contains("hotel"),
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
    for format in ["text", "json", "csv", "html"] {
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
