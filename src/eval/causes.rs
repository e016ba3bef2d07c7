//! How well the causes and their words were found.

use itertools::Itertools;
use serde::Serialize;

use super::Judged;
use super::rows::{Answer, RowFigures, word_overlap};
use super::tally::{f1, mean};
use crate::model::FAR;

/// All but `pair_f1` judge only targets that truly show an emotion, as the papers do.
#[derive(Debug, Serialize)]
pub struct CauseFigures {
    /// Of the (target, cause turn) links that are published, over every turn.
    pub pair_f1: f64,
    pub cause_f1: f64,
    /// Of candidates two or more turns back.
    pub far_cause_f1: f64,
    pub span_f1: f64,
    pub fold1_entail_pos_f1: f64,
    pub fold1_entail_neg_f1: f64,
    pub fold1_entail_macro_f1: f64,
    pub fold1_span_em: f64,
    pub fold1_span_pos_f1: f64,
    pub fold1_emotion_acc: f64,
}

/// One (target, candidate) pair.
struct Outcome<'a> {
    distance: usize,
    gold: Vec<&'a str>,
    /// The best span, whether or not the candidate was taken for a cause.
    span: &'a str,
    is_cause: bool,
    published: bool,
    target_is_judged: bool,
    emotion_is_right: bool,
}

impl CauseFigures {
    pub(super) fn new(judged: &[Judged]) -> Self {
        let all = judged.iter().flat_map(outcomes).collect_vec();
        let pairs = || all.iter().filter(|pair| pair.target_is_judged);
        let decided = |pair: &Outcome| (!pair.gold.is_empty(), pair.is_cause);
        // RECCON's fold 1 has a row for each gold span, and one for each turn that is no cause.
        let rows = RowFigures::new(pairs().flat_map(|pair| {
            let (said, emotion_is_right) = (if pair.is_cause { pair.span } else { "" }, pair.emotion_is_right);
            pair.gold.iter().copied().pad_using(1, |_| "").map(move |gold| Answer { gold, said, emotion_is_right })
        }));
        Self {
            pair_f1: f1(all.iter().map(|pair| (!pair.gold.is_empty(), pair.published))),
            cause_f1: f1(pairs().map(decided)),
            far_cause_f1: f1(pairs().filter(|pair| pair.distance >= FAR).map(decided)),
            span_f1: mean(pairs().flat_map(|pair| pair.gold.iter().map(|gold| word_overlap(gold, pair.span)))),
            fold1_entail_pos_f1: rows.pos_f1,
            fold1_entail_neg_f1: rows.neg_f1,
            fold1_entail_macro_f1: rows.macro_f1,
            fold1_span_em: rows.span_em,
            fold1_span_pos_f1: rows.span_pos_f1,
            fold1_emotion_acc: rows.emotion_acc,
        }
    }
}

/// Every earlier turn is a candidate, so a cause beyond the window counts as missed.
fn outcomes<'a>(&Judged { target, so_far, said }: &Judged<'a>) -> impl Iterator<Item = Outcome<'a>> {
    so_far.iter().rev().enumerate().map(move |(distance, candidate)| {
        let pair = said.pairs.iter().find(|pair| pair.distance == distance);
        let is_cause = pair.is_some_and(|pair| pair.is_cause);
        Outcome {
            distance,
            gold: target.spans_at(distance).collect(),
            span: pair.map_or("", |pair| candidate.text[pair.bytes.clone()].trim()),
            is_cause,
            published: is_cause && said.emotion.is_felt(),
            target_is_judged: target.is_judged(),
            emotion_is_right: said.scores.likeliest_felt() == target.emotion,
        }
    })
}
