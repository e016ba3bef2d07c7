//! Runs a bundle over dialogues as users will, to pick its thresholds and to report its figures.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;

use super::learner::{Context, Outcome};
use super::thresholds::{self, Validation};
use crate::corpus::{self, Dialogue};
use crate::eval::{self, Figures};
use crate::model::bundle::Bundle;
use crate::model::{self, Prediction, Thresholds};
use crate::train::data::sets::Set;

pub fn predict(context: &Context, bundle: &Bundle, dialogues: &[Dialogue]) -> Result<Vec<Prediction>> {
    corpus::predict(
        &mut *model::load_bundle(bundle, context.placement)?,
        dialogues,
        context.recipe.training.window.get(),
    )
}

/// `bundle` must have the default thresholds.
pub fn thresholds(context: &Context, bundle: &Bundle, sets: &[Set<Dialogue>]) -> Result<Thresholds> {
    let judged = sets.iter().map(|set| {
        anyhow::Ok(Validation { dialogues: &set.items, predictions: predict(context, bundle, &set.items)? })
    });
    let judged: Vec<_> = judged.try_collect()?;
    let thresholds = thresholds::pick(&judged, context.recipe.upset_slack);
    for (set, judged) in sets.iter().zip(&judged) {
        tracing::info!("validation on {}: {}", set.source.name(), headline(&judged.figures(&thresholds)));
    }
    Ok(thresholds)
}

/// The figures before and after a fine-tuning.
pub fn compare(context: &Context, outcome: &Outcome<Dialogue>, out: &mut dyn Write) -> Result<()> {
    let test = outcome.test.iter().flat_map(|set| &set.items).cloned().collect_vec();
    let Some(before) = outcome.before.filter(|_| !test.is_empty()) else { return Ok(()) };
    let [after, before] = [predict(context, outcome.after, &test)?, predict(context, before, &test)?];
    let intervals = eval::intervals(&test, &after, |dialogue| dialogue.turns.len(), eval::score);
    writeln!(out, "On {} held-out dialogues:", test.len())?;
    Ok(eval::write_table(
        out,
        [("after", &eval::score(&test, &after)), ("before", &eval::score(&test, &before))],
        &intervals,
    )?)
}

fn headline(Figures { emotions, causes, signals, .. }: &Figures) -> String {
    let of_causes = causes
        .iter()
        .flat_map(|causes| [("pair", causes.pair_f1), ("far cause", causes.far_cause_f1), ("span", causes.span_f1)]);
    let of_signals = signals.iter().map(|signals| ("signal", signals.signal_macro_f1));
    let all = [("emotion", emotions.emotion_macro_f1), ("upset", emotions.upset_f1)].into_iter().chain(of_causes);
    let all = all.chain(of_signals).map(|(name, f1)| format!("{name} F1 {f1:.1}")).join(", ");
    format!("upset AUROC {:.1}, {all}", emotions.upset_auroc)
}
