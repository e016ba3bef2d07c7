//! A labelled dialogue, made ready for the loss.

use anyhow::Result;
use tch::Tensor;

use crate::corpus::Dialogue;
use crate::dialogue::{Emotion, Role};
use crate::model::tokens::{Token, Tokenizer};

/// A customer's calm report of what later upsets them is neutral, but less so than small talk.
const REPORT_UPSET: f32 = 0.2;

pub struct Example {
    pub dialogue: Dialogue,
    pub turns: Vec<TurnTargets>,
}

pub struct TurnTargets {
    pub tokens: Vec<Token>,
    /// A probability for each of [`Emotion::SCORED`].
    pub emotion: [f32; Emotion::SCORED.len()],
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
        for (index, target) in dialogue.turns.iter().enumerate() {
            let emotion = soft(target.emotion, target.upset);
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
                let edges = edges(&cited.text, &turns[cited_at].tokens, cause.span.trim());
                turns[index].spans.extend(edges.map(|edges| SpanTarget { distance: cause.distance, edges }));
                turns[cited_at].is_cited = true;
                let own_words = cited.role == Some(Role::Customer) && cited.speaker == target.speaker;
                if own_words && target.emotion.is_upset() {
                    turns[cited_at].emotion = soft(cited.emotion, cited.upset.or(Some(REPORT_UPSET)));
                }
            }
        }
        Ok(Self { dialogue, turns })
    }

    pub fn tokens(&self) -> usize {
        self.turns.iter().map(|turn| turn.tokens.len() + 2).sum()
    }
}

/// A neutral turn's lean goes mostly to anger, which is most of what upset customers show.
fn soft(label: Emotion, upset: Option<f32>) -> [f32; Emotion::SCORED.len()] {
    let lean = upset.filter(|_| label == Emotion::Neutral).unwrap_or_default();
    Emotion::SCORED.map(|emotion| match emotion {
        _ if emotion == label => 1.0 - lean,
        Emotion::Anger => 0.6 * lean,
        Emotion::Fear | Emotion::Sadness => 0.2 * lean,
        _ => 0.0,
    })
}

fn edges(text: &str, tokens: &[Token], span: &str) -> Option<[i64; 2]> {
    let start = text.find(span)?;
    let inside = |token: &Token| token.bytes.end > start && token.bytes.start < start + span.len();
    Some([tokens.iter().position(inside)? as i64, tokens.iter().rposition(inside)? as i64])
}
