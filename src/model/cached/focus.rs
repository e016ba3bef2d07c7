//! Finds the part of a long turn that carries its feeling, which a mean over all of it would drown.

use anyhow::Result;
use itertools::Itertools;

use unicode_segmentation::UnicodeSegmentation;

use super::RUN_PAIRS;
use super::grid::Grid;
use crate::dialogue::{Emotion, Turn, Window};
use crate::model::layout::{PIECE_TOKENS, Piece};
use crate::model::tokens::Token;
use crate::model::workers::within_budget;
use crate::model::{Session, Thresholds};

/// About the length of the turns that the model knows best.
const PASSAGE_TOKENS: usize = 48;
/// A friendly greeting or sign-off must not outweigh the complaint that it frames.
const WEIGHT_UNLESS_UPSET: f32 = 0.5;

/// A text that fits one piece stays whole. A longer one is cut into a few sentences at a time, within paragraphs.
pub(super) fn passages<'a>(text: &str, tokens: &'a [Token]) -> Vec<&'a [Token]> {
    if tokens.len() + 2 <= PIECE_TOKENS {
        return vec![tokens];
    }
    let starts = text.split_sentence_bound_indices().map(|(start, _)| start).collect_vec();
    let sentence = |token: &Token| starts.partition_point(|&start| start <= token.bytes.start);
    let paragraphs =
        tokens.chunk_by(|a, b| text.get(a.bytes.end..b.bytes.start).is_none_or(|gap| gap.matches('\n').count() < 2));
    let passages = paragraphs.flat_map(|mut paragraph| {
        let sentences = paragraph.chunk_by(|a, b| sentence(a) == sentence(b)).map(<[_]>::len).collect_vec();
        let lengths =
            within_budget(&sentences, PASSAGE_TOKENS, |&length| length).into_iter().map(|run| run.iter().sum());
        lengths.filter_map(|length: usize| paragraph.split_off(..length)).collect_vec()
    });
    passages.flat_map(|passage| Piece::cut(0, passage)).map(|piece| piece.tokens).collect()
}

/// The index of the most emotional of a text's passages, each judged alone by its vector.
pub(super) fn most_emotional(score: &mut Session, vectors: &[Vec<f32>]) -> Result<usize> {
    let mut strengths = Vec::new();
    for vectors in vectors.chunks(RUN_PAIRS) {
        let windows = vectors.iter().map(|_| Window::new(Turn::default().into(), [])).collect_vec();
        let [logits] = score.run(Grid::new(&windows).feed_with(vectors.concat()), ["emotions"])?;
        let scores = logits.chunks(Emotion::SCORED.len()).map(|logits| Thresholds::default().decide(logits).scores);
        strengths
            .extend(scores.map(|scores| scores.upset() + WEIGHT_UNLESS_UPSET * (scores.happiness + scores.surprise)));
    }
    Ok(strengths.into_iter().position_max_by(f32::total_cmp).unwrap_or_default())
}
