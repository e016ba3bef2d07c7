//! Reads emocause's own emotion events back.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{BadRecord, Reason};
use crate::event::EmotionEvent;

/// The fields that tell the kinds of record apart.
#[derive(Deserialize)]
struct Kind {
    event_id: Option<IgnoredAny>,
    emotion_event_id: Option<IgnoredAny>,
    alert_id: Option<IgnoredAny>,
    ended_by: Option<IgnoredAny>,
}

/// `None` for emocause's other records. No error quotes a value.
pub fn read_event(json: &[u8]) -> Result<Option<EmotionEvent>, BadRecord> {
    let Ok(Kind { event_id: Some(_), emotion_event_id, alert_id, ended_by }) = serde_json::from_slice(json) else {
        return Err(Reason::Malformed.because("it is not an emotion event"));
    };
    if emotion_event_id.or(alert_id).or(ended_by).is_some() {
        return Ok(None);
    }
    serde_json::from_slice(json).map(Some).map_err(|error| match error.to_string().split_once(" at line") {
        Some((problem, _)) if problem.starts_with("missing field") => Reason::MissingField.because(problem),
        _ => Reason::InvalidField.because(format!("the value before column {} does not fit its field", error.column())),
    })
}
