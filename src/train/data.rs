//! A recipe's dialogues: what is held out, what is trained on, and in which order.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::cached::Example;
use super::recipe::{Recipe, Source, Training};
use crate::corpus::{self, Dialogue};
use crate::model::bundle::Provenance;
use crate::model::tokens::Tokenizer;

pub struct Data<'a> {
    pub train: Vec<(&'a Source, Vec<Example>)>,
    pub validation: Vec<(&'a Source, Vec<Dialogue>)>,
}

/// The batches of one epoch.
pub type Epoch<'a> = Vec<Vec<&'a Example>>;

impl<'a> Data<'a> {
    pub fn read(recipe: &'a Recipe, tokenizer: &Tokenizer) -> Result<Self> {
        let read_all = |sources: &'a [Source]| -> Result<Vec<_>> {
            sources.iter().map(|source| Ok((source, corpus::read(&source.path, source.labels.as_deref())?))).collect()
        };
        let (validation, test) = (read_all(&recipe.validation)?, read_all(&recipe.test)?);
        let held_out: HashSet<_> =
            validation.iter().chain(&test).flat_map(|(_, dialogues)| dialogues).flat_map(bare_turns).collect();
        let mut train = Vec::new();
        for (source, dialogues) in read_all(&recipe.train)? {
            let (dropped, kept): (Vec<_>, Vec<_>) =
                dialogues.into_iter().partition(|dialogue| occurs_in(dialogue, &held_out));
            tracing::info!(
                "{}: {} dialogues, after dropping {} that are also held out",
                source.name(),
                kept.len(),
                dropped.len()
            );
            ensure!(
                !kept.is_empty(),
                "every dialogue of {} is also in a validation or test set",
                source.path.display()
            );
            train.push((
                source,
                kept.into_iter().map(|dialogue| Example::new(dialogue, tokenizer)).collect::<Result<_>>()?,
            ));
        }
        Ok(Self { train, validation })
    }

    /// The whole run's batches. They follow from the seed alone, so a resumed run sees the same ones.
    pub fn epochs(&self, training: &Training) -> Vec<Epoch<'_>> {
        let mut random = fastrand::Rng::with_seed(training.seed.into());
        let mut draws = (self.train.iter())
            .map(|(source, examples)| {
                let mut shuffled = examples.iter().collect_vec();
                random.shuffle(&mut shuffled);
                (source.per_epoch.unwrap_or(examples.len()), shuffled.into_iter().cycle())
            })
            .collect_vec();
        let epochs = (0..training.epochs.get()).map(|_| {
            let mut mix = draws.iter_mut().flat_map(|(count, examples)| examples.take(*count)).collect_vec();
            random.shuffle(&mut mix);
            let batches = mix.into_iter().batching(|examples| {
                let mut turns = 0;
                let batch = examples.take_while_inclusive(|example| {
                    turns += example.turns.len();
                    turns < training.batch_turns.get()
                });
                Some(batch.collect_vec()).filter(|batch| !batch.is_empty())
            });
            batches.collect()
        });
        epochs.collect()
    }

    pub fn provenance(&self) -> Vec<Provenance> {
        let provenance = self.train.iter().map(|(source, examples)| Provenance {
            name: source.name(),
            licence: source.licence.clone().unwrap_or_else(|| "not stated".into()),
            dialogues: examples.len(),
        });
        provenance.collect()
    }
}

/// Copies of a dialogue differ in spacing, punctuation and the odd word, so a third of its text is enough.
fn occurs_in(dialogue: &Dialogue, held_out: &HashSet<String>) -> bool {
    let turns = bare_turns(dialogue).collect_vec();
    let shared: usize = turns.iter().filter(|turn| held_out.contains(*turn)).map(String::len).sum();
    3 * shared > turns.iter().map(String::len).sum()
}

fn bare_turns(dialogue: &Dialogue) -> impl Iterator<Item = String> {
    dialogue
        .turns
        .iter()
        .map(|turn| turn.text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect())
}
