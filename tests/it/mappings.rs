//! The presets, on records written for these tests in each vendor's shape, and users' own mappings.

use std::fs;

use emocause::codec::{Decoder, Framing, Input, Mapping, Rules};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{Finished, emocause, run};

/// Each event as `dialogue/turn speaker role turns-in-context: text`. Every record is delivered twice.
fn told(preset: &str) -> Vec<String> {
    let records = fs::read_to_string(format!("tests/it/feeds/{preset}.jsonl")).unwrap().repeat(2);
    let options = ["analyze", "--include-text", "--emit", "emotions,summaries", "--mapping", preset];
    let tell = |record: &Value| {
        let field =
            |name| record[name].as_str().unwrap_or("-").replace("at://did:", "").replace("/app.bsky.feed.post/", ":");
        let [dialogue, turn, speaker, role, text] = ["dialogue_id", "turn_id", "speaker", "role", "text"].map(field);
        match record["ended_by"].as_str() {
            Some(why) => (why == "close" && record["retracted"] == false).then(|| format!("{dialogue} closed")),
            None if record["retracted"] == true => Some(format!("{dialogue}/{turn} deleted")),
            None => {
                assert!(field("timestamp").starts_with("2027-01-31T10:30:0"));
                Some(format!("{dialogue}/{turn} {speaker} {role} {}: {text}", record["context_turns"]))
            }
        }
    };
    run(emocause().args(options), records).exited(0).json_lines().iter().filter_map(tell).collect()
}

fn mapped(program: &str, input: &str) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, program).unwrap();
    run(emocause().args(["analyze", "--include-text", "--mapping"]).arg(file.path()), input)
}

#[test]
fn sunshine() {
    let expected = [
        "c1/m1 Ann customer 1: Where is my parcel?",
        "c1/m2 Sam agent 2: It's lost & we won't refund it.",
        "c1/m4 bot bot 3: Anything else?",
        "c1/m1 deleted",
        "c1/m2 deleted",
        "c1/m4 deleted",
        "c1/- deleted",
    ];
    assert_eq!(told("sunshine"), expected);
}

#[test]
fn intercom() {
    let expected = [
        "77/1 Ann customer 1: Where is my parcel?",
        "77/3 Sam agent 2: It's lost & we won't refund it.",
        "77/3 deleted",
        "77 closed",
    ];
    assert_eq!(told("intercom"), expected);
}

#[test]
fn twilio() {
    let expected = [
        "CH1/IM1 sam - 1: It's lost & we won't refund it.",
        "CH1/IM0 ann customer 1: Where is my parcel?",
        "CH1/IM1 sam - 2: It is late.",
        "CH1/IM0 deleted",
        "CH1 closed",
    ];
    assert_eq!(told("twilio"), expected);
}

#[test]
fn chatwoot() {
    let expected = [
        "9/1 Ann customer 1: Where is my parcel?",
        "9/4 Sam agent 2: It's lost & we won't refund it.",
        "9/4 deleted",
        "9 closed",
    ];
    assert_eq!(told("chatwoot"), expected);
}

#[test]
fn amazon_connect() {
    let expected = [
        "first/m2 Sam agent 1: It's lost & we won't refund it.",
        "first/m1 Ann customer 1: Where is my parcel?",
        "first/m4 Ann customer 3: That is absurd!",
        "first closed",
    ];
    assert_eq!(told("amazon-connect"), expected);
}

#[test]
fn bluesky() {
    let expected = [
        "ann:a/ann:a did:ann - 1: Where is my parcel?",
        "ann:a/sam:b did:sam - 2: It's lost & we won't refund it.",
        "ann:a/sam:b deleted",
        "ann:a/ann:c did:ann - 2: That is absurd!",
    ];
    assert_eq!(told("bluesky"), expected);
}

#[test]
fn mastodon() {
    let expected = [
        "1/1 ann - 1: Where is my parcel?",
        "1/2 sam - 2: It's lost & we won't refund it.",
        "1/3 ann - 3: That is absurd!",
        "1/3 ann - 3: Fine.",
        "1/2 deleted",
    ];
    assert_eq!(told("mastodon"), expected);
}

#[test]
fn every_preset_refuses_records_of_another_shape() {
    for (name, source) in Mapping::PRESETS {
        let rules = Rules { mapping: Some(Mapping::compile(source).unwrap()), ..Rules::default() };
        let decoded =
            Decoder::new(Framing::Json, rules).decode(Input { value: br#"{"text": "Hi"}"#, ..Input::default() });
        assert!(decoded.unwrap_err().to_string().starts_with("not a"), "{name}");
    }
}

#[test]
fn a_mapping_sees_the_key_and_the_headers() {
    let mapping = Mapping::compile("{dialogue_id: $key, speaker: $headers.from, text: .}").ok();
    let input = Input { value: b"\"Hi\"", key: Some(b"d"), headers: &[("from", b"ann")], ..Input::default() };
    let change = Decoder::new(Framing::Json, Rules { mapping, ..Rules::default() }).decode(input).unwrap().remove(0);
    assert_eq!([change.dialogue_id.unwrap(), change.speaker.unwrap(), change.text.into()], ["d", "ann", "Hi"]);
}

#[test]
fn a_mapping_reads_a_csvs_own_columns() {
    let events = mapped(r#"{text: (.Zeilen | split(" / ")[])}"#, "Nr;Zeilen\n1;Hello / Hello\n").exited(0).json_lines();
    assert_eq!(events.iter().map(|event| &event["text"]).collect_vec(), ["Hello", "Hello"]);
    assert_ne!(events[0]["event_id"], events[1]["event_id"]);
}

#[test]
fn a_failing_record_is_named_but_not_quoted() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let records = [
        json!({"inner": "secret"}).to_string(),
        json!({"inner": "\"secret\""}).to_string(),
        json!({"inner": deep}).to_string(),
        format!(r#"{{"inner": {deep}}}"#),
        json!({"inner": r#"{"text": "secret", "fail": "secret"}"#}).to_string(),
        json!({"inner": r#"{"text": "secret", "times": 1e9}"#}).to_string(),
        json!({"inner": r#"{"text": "Hello"}"#}).to_string(),
    ];
    let program = ".inner | fromjson | if .fail then error(.fail) end | range(.times // 1) as $n | {text}";
    let finished = mapped(program, &records.join("\n")).exited(1);
    assert_eq!(finished.json_lines().len(), 1);
    assert!((1..=6).all(|line| finished.stderr.contains(&format!("line {line}: "))), "{}", finished.stderr);
    assert!(!finished.stderr.contains("secret"));
}

#[test]
fn a_wrong_mapping_is_misuse() {
    assert!(mapped("{text: .a}\n| nonsense\n", "").exited(2).stderr.contains("line 2: undefined filter nonsense"));
    assert!(mapped("\n\n{text: ", "").exited(2).stderr.contains("line 3: expected"));
    assert!(run(emocause().args(["analyze", "--mapping", "slack"]), "").exited(2).stderr.contains("chatwoot"));
}
