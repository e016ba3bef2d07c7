//! Emotion events made by hand, for tests that must not depend on what the model finds.

use serde_json::{Value, json};

/// A neutral turn.
pub fn event(dialogue: &str, turn: usize, role: &str, text: &str) -> Value {
    json!({
        "event_id": format!("{dialogue}/{turn}"), "dialogue_id": dialogue, "turn_id": turn.to_string(),
        "revision": 0, "retracted": false, "speaker": role, "role": role, "timestamp": null, "meta": {}, "text": text,
        "emotion": "neutral", "confidence": 1, "scores": scores("neutral"), "causes": [],
        "context_turns": turn + 1, "model": "by hand",
    })
}

/// The event with an emotion, caused by the `words` of each `cited` turn.
pub fn feeling(event: Value, emotion: &str, causes: &[(&Value, &str)]) -> Value {
    let cause = |&(cited, words): &(&Value, &str)| {
        let start = cited["text"].as_str().unwrap().split_once(words).unwrap().0.chars().count();
        json!({
            "turn_id": cited["turn_id"], "speaker": cited["speaker"], "role": cited["role"], "distance": 0,
            "confidence": 0.9, "span": {"start": start, "end": start + words.chars().count(), "text": words},
        })
    };
    let causes: Vec<_> = causes.iter().map(cause).collect();
    with(event, json!({"emotion": emotion, "scores": scores(emotion), "causes": causes}))
}

/// A dialogue of one angry turn, which is its own cause.
pub fn complaint(dialogue: &str, text: &str) -> Value {
    let turn = event(dialogue, 0, "customer", text);
    feeling(turn.clone(), "anger", &[(&turn, text)])
}

pub fn with(mut event: Value, fields: Value) -> Value {
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}

fn scores(emotion: &str) -> Value {
    let names = ["neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise"];
    names.into_iter().map(|name| (name, u8::from(name == emotion))).collect()
}
