//! What a model says of one window.

use std::ops::Range;

use crate::dialogue::{Emotion, Scores};

#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub emotion: Emotion,
    pub scores: Scores,
    /// Nearest first.
    pub pairs: Vec<Pair>,
}

/// A candidate, judged as a cause of the target's emotion.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    pub distance: usize,
    pub confidence: f32,
    /// Whether it would be a cause, given that the target shows an emotion.
    pub is_cause: bool,
    /// Whole words and graphemes of the candidate's text.
    pub bytes: Range<usize>,
}

impl Prediction {
    pub fn causes(&self) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().filter(|pair| pair.is_cause && self.emotion.is_felt())
    }
}
