//! Runs a model over labelled dialogues or documents.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressIterator};
use itertools::Itertools;

use super::{Dialogue, Document};
use crate::model::batching::workers::within_budget;
use crate::model::kinds::clause::{Reading, Scorer};
use crate::model::{Model, Pairs, Prediction};

const TURNS_AT_ONCE: usize = 2048;

/// A prediction, with all pairs, for each turn of each dialogue.
pub fn predict(model: &mut dyn Model, dialogues: &[Dialogue], window: usize) -> Result<Vec<Prediction>> {
    let batches = within_budget(dialogues, TURNS_AT_ONCE, |dialogue| dialogue.turns.len());
    let progress = ProgressBar::new(batches.len() as u64);
    let predictions = batches.into_iter().progress_with(progress).map(|dialogues| {
        model.predict(&dialogues.iter().flat_map(|dialogue| dialogue.windows(window)).collect_vec(), Pairs::All)
    });
    predictions.flatten_ok().collect()
}

pub fn read_with(scorer: &mut Scorer, documents: &[Document]) -> Result<Vec<Reading>> {
    scorer.read(&documents.iter().map(|document| document.query(scorer.config.model)).collect_vec())
}
