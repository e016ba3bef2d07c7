//! One dialogue as the template shows it, with each turn's text cut where causes start and end.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde::Serialize;

use super::dialogues::Dialogue;
use crate::dialogue::{Emotion, Meta, Role};
use crate::event::{Cause, EmotionEvent, Span};
use crate::report::reasons::{counted, minute};

#[derive(Serialize)]
pub(super) struct Transcript<'a> {
    id: Option<&'a str>,
    meta: &'a Meta,
    ends_upset: bool,
    upset_turns: usize,
    length: String,
    /// The surest cause of the upset.
    headline: Option<&'a str>,
    turns: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    speaker: Option<&'a str>,
    role: Option<Role>,
    time: Option<String>,
    emotion: Emotion,
    mood: i8,
    confidence: u8,
    pieces: Vec<Piece>,
    causes: Vec<Link<'a>>,
}

#[derive(Serialize)]
struct Piece {
    start: usize,
    text: String,
    is_cause: bool,
}

#[derive(Serialize)]
struct Link<'a> {
    /// The cited turn's place in the transcript, if it is there.
    turn: Option<usize>,
    #[serde(flatten)]
    cause: &'a Cause,
}

impl<'a> Transcript<'a> {
    pub fn new(dialogue: &'a Dialogue) -> Self {
        let (mut places, mut cited) = (HashMap::new(), vec![Vec::new(); dialogue.events.len()]);
        let mut links = Vec::new();
        for (place, event) in dialogue.events.iter().enumerate() {
            places.insert(event.turn_id.as_ref(), place);
            let link = |cause: &'a Cause| Link { turn: places.get(&Some(&cause.turn_id)).copied(), cause };
            let own = event.causes_of_its_mood().map(link).collect_vec();
            own.iter().for_each(|link| link.turn.into_iter().for_each(|turn| cited[turn].push(&link.cause.span)));
            links.push(own);
        }
        let causes = dialogue.upset_turns().flat_map(EmotionEvent::causes_of_its_mood);
        Self {
            id: dialogue.id.as_deref(),
            meta: &dialogue.meta,
            ends_upset: dialogue.ends_upset(),
            upset_turns: dialogue.upset_turns().count(),
            length: counted(dialogue.events.len(), "turn"),
            headline: causes.max_by(|a, b| a.confidence.total_cmp(&b.confidence)).map(|cause| &*cause.span.text),
            turns: (dialogue.events.iter().zip(cited).zip(links))
                .map(|((event, spans), causes)| Turn {
                    speaker: event.speaker.as_deref(),
                    role: event.role,
                    time: event.timestamp.map(minute),
                    emotion: event.emotion,
                    mood: event.emotion.mood(),
                    confidence: (event.confidence * 100.0).round() as u8,
                    pieces: pieces(event, spans),
                    causes,
                })
                .collect(),
        }
    }
}

/// Where the event has no text, only the cited words are known.
fn pieces(event: &EmotionEvent, spans: Vec<&Span>) -> Vec<Piece> {
    let spans = spans.into_iter().unique_by(|span| (span.start, span.end)).collect_vec();
    let letters = event.text.as_ref().map(|text| text.chars().collect_vec());
    let cuts: BTreeSet<_> = spans.iter().flat_map(|span| [span.start, span.end]).chain([0, usize::MAX]).collect();
    let piece = |(start, end): (usize, usize)| {
        let span = spans.iter().find(|span| (span.start..span.end).contains(&start));
        let text = match (&letters, span) {
            (Some(letters), _) => letters.iter().skip(start).take(end - start).collect(),
            (None, Some(span)) => span.text.chars().skip(start - span.start).take(end - start).collect(),
            (None, None) => " … ".into(),
        };
        Piece { start, text, is_cause: span.is_some() }
    };
    cuts.into_iter().tuple_windows().map(piece).filter(|piece| !piece.text.is_empty()).collect()
}
