//! How well the emotions were named.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::Judged;
use super::tally::{auroc, calibration_error, f1, mean};
use crate::dialogue::{Emotion, Role};

#[derive(Debug, Serialize)]
pub struct EmotionFigures {
    /// Over the emotions that occur in the labels.
    pub emotion_macro_f1: f64,
    pub anger_f1: f64,
    /// Over customers and speakers with no role, as is the next.
    pub upset_f1: f64,
    pub upset_auroc: f64,
    pub neutral_kept: f64,
    pub calibration_error: f64,
    /// Counts by gold emotion, then by predicted emotion.
    pub confusion: BTreeMap<Emotion, BTreeMap<Emotion, usize>>,
}

impl EmotionFigures {
    pub(super) fn new(judged: &[Judged]) -> Self {
        let outcomes = || judged.iter().map(|judged| (judged.target.emotion, judged.said.emotion));
        let f1_of = |emotion| f1(outcomes().map(|(gold, said)| (gold == emotion, said == emotion)));
        let customers = || judged.iter().filter(|judged| matches!(judged.target.role, None | Some(Role::Customer)));
        let mut confusion = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (gold, said) in outcomes() {
            *confusion.entry(gold).or_default().entry(said).or_default() += 1;
        }
        Self {
            emotion_macro_f1: mean(confusion.keys().map(|&emotion| f1_of(emotion) / 100.0)),
            anger_f1: f1_of(Emotion::Anger),
            upset_f1: f1(customers().map(|judged| (judged.target.emotion.is_upset(), judged.said.emotion.is_upset()))),
            upset_auroc: auroc(
                &customers().map(|judged| (judged.target.emotion.is_upset(), judged.said.scores.upset())).collect_vec(),
            ),
            neutral_kept: mean(
                outcomes().filter(|&(gold, _)| gold == Emotion::Neutral).map(|(gold, said)| gold == said),
            ),
            calibration_error: calibration_error(
                judged
                    .iter()
                    .map(|Judged { target, said, .. }| (target.emotion == said.emotion, said.scores[said.emotion])),
            ),
            confusion,
        }
    }
}
