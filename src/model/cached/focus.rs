//! Finds the part of a long turn that carries its feeling, which a mean over all of it would drown.

use anyhow::Result;
use itertools::Itertools;

use super::RUN_PAIRS;
use super::grid::Grid;
use crate::dialogue::{Emotion, Turn, Window};
use crate::model::Session;
use crate::model::prediction::probabilities;

/// The index of the most emotional of a text's passages, each judged alone by its vector.
pub(super) fn most_emotional(score: &mut Session, vectors: &[Vec<f32>]) -> Result<usize> {
    let mut strengths = Vec::new();
    for vectors in vectors.chunks(RUN_PAIRS) {
        let windows = vectors.iter().map(|_| Window::new(Turn::default().into(), [])).collect_vec();
        let [logits] = score.run(Grid::new(&windows).feed_with(vectors.concat()), ["emotions"])?;
        strengths.extend(logits.chunks(Emotion::SCORED.len()).map(|logits| probabilities(logits).strength()));
    }
    Ok(strengths.into_iter().position_max_by(f32::total_cmp).unwrap_or_default())
}
