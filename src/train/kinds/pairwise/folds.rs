//! Scores a bundle row by row on RECCON's folds, as the paper does.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::corpus::{Dialogue, folds};
use crate::dialogue::Emotion;
use crate::eval::{Answer, RowFigures};
use crate::model::kinds::pairwise::{Config, PairScores, Scorer};
use crate::train::data::sets::Set;
use crate::train::fitting::thresholds;
use crate::train::recipe::Scoring;

/// The set's rows in this fold, to train on or to score.
pub fn rows<'a>(config: &Config, set: &'a Set<Dialogue>, fold: u8) -> Result<Vec<folds::Row<'a>>> {
    let balanced = config.balanced.then_some(folds::BALANCED_NEGATIVES);
    folds::rows(&set.items, fold, balanced.or(set.source.negatives.filter(|_| fold > 1)))
}

struct Judged<'a> {
    row: folds::Row<'a>,
    emotion: Emotion,
    candidate: &'a str,
    pair: PairScores,
}

/// The rows of one fold, with what the network said of each.
pub struct Fold<'a>(Vec<Judged<'a>>);

/// The confidences from which each head takes a candidate for a cause.
#[derive(Clone, Copy)]
pub struct Cuts {
    pub entailment: f32,
    span: f32,
}

impl<'a> Fold<'a> {
    /// A row that several folds share is judged once.
    pub fn score(scorer: &mut Scorer, set: &'a Set<Dialogue>, numbers: &[u8]) -> Result<Vec<Self>> {
        let turns = set.items.iter().flat_map(|dialogue| &dialogue.turns).collect_vec();
        let windows = set.items.iter().flat_map(|dialogue| dialogue.windows(usize::MAX)).collect_vec();
        let all: Vec<_> = numbers.iter().map(|&fold| rows(&scorer.config, set, fold)).try_collect()?;
        let pair = |row: &folds::Row| (row.target, row.history, row.distance);
        let distinct = all.iter().flatten().unique_by(|row| pair(row)).sorted_by_key(|row| pair(row)).collect_vec();
        tracing::info!("scoring {} pairs of {}", distinct.len(), set.source.name());
        let queries = distinct.iter().map(|row| row.query(&windows, turns[row.target].emotion)).collect_vec();
        let scored: HashMap<_, _> =
            distinct.into_iter().map(pair).zip(scorer.score(&queries, &|_, _, _| true)?).collect();
        let judged = |row: &folds::Row<'a>| Judged {
            row: *row,
            emotion: turns[row.target].emotion,
            candidate: &turns[row.history - row.distance].text,
            pair: scored[&pair(row)].clone(),
        };
        Ok(all.iter().map(|rows| Self(rows.iter().map(judged).collect())).collect())
    }

    /// The validation rows of the fold that the network was trained on.
    pub fn of_validation(scorer: &mut Scorer, sets: &'a [Set<Dialogue>]) -> Result<Self> {
        let folds: Vec<_> =
            sets.iter().map(|set| Self::score(scorer, set, &[scorer.config.fold])).flatten_ok().try_collect()?;
        Ok(Self(folds.into_iter().flat_map(|fold| fold.0).collect()))
    }

    /// Each for the best macro F1; but the span's F1 pos trades against F1 neg, so the recipe may fix the latter.
    pub fn cuts(&self, scoring: &Scoring) -> Cuts {
        let best = |confidence: fn(&PairScores) -> f32, merit: &dyn Fn(RowFigures) -> f64| {
            let confidences = self.0.iter().map(|judged| confidence(&judged.pair)).sorted_by(f32::total_cmp);
            let merit = |&cut: &f32| merit(self.figures(|judged| confidence(&judged.pair) >= cut));
            thresholds::best(confidences.step_by(self.0.len() / 100 + 1), merit).unwrap_or(0.5)
        };
        // F1 neg rises with the cut and then falls again, so the lowest cut that reaches the goal is the one.
        let near_goal = |it: RowFigures| scoring.span_f1_neg.map_or(it.macro_f1, |goal| it.neg_f1.min(goal));
        Cuts {
            entailment: best(|it| it.entailment, &|it| it.macro_f1),
            span: best(|it| it.span_confidence, &near_goal),
        }
    }

    fn figures(&self, is_cause: impl Fn(&Judged) -> bool) -> RowFigures {
        RowFigures::new(self.0.iter().map(|judged| Answer {
            gold: judged.row.span,
            said: if is_cause(judged) { judged.candidate[judged.pair.bytes.clone()].trim() } else { "" },
            emotion_is_right: judged.pair.emotions.likeliest_felt() == judged.emotion,
        }))
    }

    /// One line of JSON, with the figures of the heads that the network has.
    pub fn write(&self, mut line: Value, config: &Config, cuts: Cuts, out: &mut dyn Write) -> Result<()> {
        let entailment = self.figures(|judged| judged.pair.entailment >= cuts.entailment);
        let span = self.figures(|judged| judged.pair.span_confidence >= cuts.span);
        let by_position = self.figures(|judged| judged.row.distance <= 1);
        let positive = self.0.iter().filter(|judged| !judged.row.span.is_empty()).count();
        line["rows"] = json!({"positive": positive, "negative": self.0.len() - positive});
        let figures = [
            (config.names_emotion(), "emotion_acc", entailment.emotion_acc),
            (config.has_entailment_head(), "entail_pos_f1", entailment.pos_f1),
            (config.has_entailment_head(), "entail_neg_f1", entailment.neg_f1),
            (config.has_entailment_head(), "entail_macro_f1", entailment.macro_f1),
            (config.has_span_head(), "span_em", span.span_em),
            (config.has_span_head(), "span_pos_f1", span.span_pos_f1),
            (config.has_span_head(), "span_neg_f1", span.neg_f1),
            (true, "position_rule_macro_f1", by_position.macro_f1),
        ];
        for (_, name, figure) in figures.into_iter().filter(|(has_head, ..)| *has_head) {
            line[name] = json!(figure);
        }
        Ok(writeln!(out, "{line}")?)
    }
}
