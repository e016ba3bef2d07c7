//! A labelled dialogue, made ready for the loss.

use anyhow::Result;
use itertools::Itertools;
use tch::Tensor;

use crate::corpus::Dialogue;
use crate::dialogue::{Emotion, Signal};
use crate::model::text::tokens::{Token, Tokenizer};
use crate::model::{Pair, Prediction, SignalScores};
use crate::train::data::sets;
use crate::train::data::targets::{self, Probabilities};

pub struct Example {
    pub dialogue: Dialogue,
    pub turns: Vec<TurnTargets>,
}

pub struct TurnTargets {
    pub tokens: Vec<Token>,
    pub emotion: Probabilities,
    /// The probability of a cause at each distance; empty where that is not known.
    pub causes: Vec<f32>,
    pub spans: Vec<SpanTarget>,
    /// `None` where they are not known.
    pub signals: Option<SignalScores>,
    /// Whether some turn's cause lies in this one.
    pub is_cited: bool,
    /// The meaning that training is to keep for the turn.
    pub meaning: Option<Tensor>,
}

pub struct SpanTarget {
    pub distance: usize,
    /// The first and the last token.
    pub edges: [i64; 2],
}

impl Example {
    /// `taught` has a teacher's prediction for each turn, or is empty. Where there are labels too, each has half the say.
    pub fn new(dialogue: Dialogue, taught: &[Prediction], tokenizer: &Tokenizer) -> Result<Self> {
        let mut turns: Vec<TurnTargets> = Vec::new();
        for (index, (target, mut emotion)) in dialogue.turns.iter().zip(targets::emotions(&dialogue)).enumerate() {
            let judged = (0..=index).filter(|_| target.is_judged());
            let mut causes = judged.map(|distance| f32::from(target.spans_at(distance).next().is_some())).collect_vec();
            let mut spans =
                target.causes.iter().flatten().map(|cause| (cause.distance, cause.span.trim())).collect_vec();
            let mut signals = target.signals.as_ref().map(|found| Signal::ALL.map(|it| f32::from(found.contains(&it))));
            if let Some(said) = taught.get(index).filter(|said| said.emotion != Emotion::Unknown) {
                signals = signals.or(said.signal_scores);
                emotion = Emotion::SCORED.map(|it| emotion[it as usize].midpoint(said.scores[it]));
                causes.iter_mut().zip(&said.pairs).for_each(|(cause, pair)| *cause = cause.midpoint(pair.confidence));
                if target.emotion.is_felt() && !target.is_judged() {
                    causes = said.pairs.iter().map(|pair| pair.confidence).collect();
                    let words =
                        |pair: &Pair| (pair.distance, &dialogue.turns[index - pair.distance].text[pair.bytes.clone()]);
                    spans = said.causes().map(words).collect();
                }
            }
            let tokens = tokenizer.tokens(&target.text)?;
            turns.push(TurnTargets {
                tokens,
                emotion,
                causes,
                spans: Vec::new(),
                signals,
                is_cited: false,
                meaning: None,
            });
            for (distance, span) in spans {
                let cited = index - distance;
                let edges = targets::edges(&dialogue.turns[cited].text, &turns[cited].tokens, span);
                turns[index].spans.extend(edges.map(|edges| SpanTarget { distance, edges }));
                turns[cited].is_cited = true;
            }
        }
        Ok(Self { dialogue, turns })
    }
}

impl sets::Example for Example {
    fn size(&self) -> usize {
        self.turns.len()
    }

    fn tokens(&self) -> usize {
        self.turns.iter().map(|turn| turn.tokens.len() + 2).sum()
    }
}
