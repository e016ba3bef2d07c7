//! Runs a model over labelled dialogues or documents.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressIterator};
use itertools::Itertools;

use super::{Dialogue, Document};
use crate::model::kinds::clause::{Reading, Scorer};
use crate::model::{Model, Pairs, Prediction};

const DIALOGUES_AT_ONCE: usize = 64;

/// A prediction, with all pairs, for each turn of each dialogue.
pub fn predict(model: &mut dyn Model, dialogues: &[Dialogue], window: usize) -> Result<Vec<Prediction>> {
    let batches = dialogues.chunks(DIALOGUES_AT_ONCE);
    let progress = ProgressBar::new(batches.len() as u64);
    let predictions = batches.progress_with(progress).map(|dialogues| {
        model.predict(&dialogues.iter().flat_map(|dialogue| dialogue.windows(window)).collect_vec(), Pairs::All)
    });
    predictions.flatten_ok().collect()
}

pub fn read_with(scorer: &mut Scorer, documents: &[Document]) -> Result<Vec<Reading>> {
    scorer.read(&documents.iter().map(|document| document.query(scorer.config.model)).collect_vec())
}
