//! The MuTEC paper's figures, over the rows of one of RECCON's folds.

use itertools::Itertools;
use serde::Serialize;

use super::tally::{f1, mean};

/// A row: the labelled span and the one that was said. Either is empty for "no cause".
#[derive(Clone, Copy)]
pub struct Answer<'a> {
    pub gold: &'a str,
    pub said: &'a str,
    pub emotion_is_right: bool,
}

#[derive(Debug, Serialize)]
pub struct RowFigures {
    pub pos_f1: f64,
    pub neg_f1: f64,
    pub macro_f1: f64,
    pub span_em: f64,
    pub span_pos_f1: f64,
    pub emotion_acc: f64,
}

impl RowFigures {
    pub fn new<'a>(answers: impl IntoIterator<Item = Answer<'a>>) -> Self {
        let answers = answers.into_iter().collect_vec();
        let positive = || answers.iter().filter(|row| !row.gold.is_empty());
        let pos_f1 = f1(answers.iter().map(|row| (!row.gold.is_empty(), !row.said.is_empty())));
        let neg_f1 = f1(answers.iter().map(|row| (row.gold.is_empty(), row.said.is_empty())));
        let nested =
            |row: &Answer| !row.said.is_empty() && (row.gold.contains(row.said) || row.said.contains(row.gold));
        Self {
            pos_f1,
            neg_f1,
            macro_f1: (pos_f1 + neg_f1) / 2.0,
            span_em: mean(positive().map(|row| row.gold == row.said)),
            span_pos_f1: mean(positive().map(|row| if nested(row) { word_overlap(row.gold, row.said) } else { 0.0 })),
            emotion_acc: mean(answers.iter().map(|row| row.emotion_is_right)),
        }
    }
}

/// SQuAD's F1 over words, which ignores case, punctuation and articles.
pub(super) fn word_overlap(gold: &str, said: &str) -> f64 {
    let words = |text: &str| {
        let bare = text.to_lowercase().replace(|c: char| c.is_ascii_punctuation(), "");
        bare.split_whitespace().filter(|word| !["a", "an", "the"].contains(word)).map(str::to_owned).counts()
    };
    let (gold, said) = (words(gold), words(said));
    let shared: usize = gold.iter().map(|(word, &count)| count.min(said.get(word).copied().unwrap_or(0))).sum();
    match gold.values().chain(said.values()).sum::<usize>() {
        0 => 1.0,
        total => 2.0 * shared as f64 / total as f64,
    }
}
