//! A labelled dialogue, made ready for the loss.

use anyhow::Result;
use tch::Tensor;

use crate::corpus::Dialogue;
use crate::model::tokens::{Token, Tokenizer};
use crate::train::learner;
use crate::train::targets::{self, Probabilities};

pub struct Example {
    pub dialogue: Dialogue,
    pub turns: Vec<TurnTargets>,
}

pub struct TurnTargets {
    pub tokens: Vec<Token>,
    pub emotion: Probabilities,
    pub spans: Vec<SpanTarget>,
    /// Whether some turn's cause lies in this one.
    pub is_cited: bool,
    /// What the encoder made of the turn before training.
    pub meaning: Option<Tensor>,
}

pub struct SpanTarget {
    pub distance: usize,
    /// The first and the last token.
    pub edges: [i64; 2],
}

impl Example {
    pub fn new(dialogue: Dialogue, tokenizer: &Tokenizer) -> Result<Self> {
        let mut turns: Vec<TurnTargets> = Vec::new();
        for (index, (target, emotion)) in dialogue.turns.iter().zip(targets::emotions(&dialogue)).enumerate() {
            turns.push(TurnTargets {
                tokens: tokenizer.tokens(&target.text)?,
                emotion,
                spans: Vec::new(),
                is_cited: false,
                meaning: None,
            });
            for cause in target.causes.iter().flatten() {
                let cited_at = index - cause.distance;
                let cited = &dialogue.turns[cited_at];
                let edges = targets::edges(&cited.text, &turns[cited_at].tokens, cause.span.trim());
                turns[index].spans.extend(edges.map(|edges| SpanTarget { distance: cause.distance, edges }));
                turns[cited_at].is_cited = true;
            }
        }
        Ok(Self { dialogue, turns })
    }
}

impl learner::Example for Example {
    fn size(&self) -> usize {
        self.turns.len()
    }

    fn tokens(&self) -> usize {
        self.turns.iter().map(|turn| turn.tokens.len() + 2).sum()
    }
}
