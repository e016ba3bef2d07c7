//! A recipe's dialogues: what is held out, what is trained on, and in which order.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::cached::Example;
use super::overlap::HeldOut;
use super::recipe::{Recipe, Source, Training};
use crate::corpus::{self, Dialogue};
use crate::model::bundle::Provenance;
use crate::model::tokens::Tokenizer;

/// One dialogue in this many is held out for validation, and as many again for the test.
const HELD_OUT_EVERY: usize = 7;
const MIN_DIALOGUES_TO_SPLIT: usize = 3 * HELD_OUT_EVERY;

pub struct Set<'a, T> {
    pub source: &'a Source,
    pub dialogues: Vec<T>,
}

pub struct Data<'a> {
    pub train: Vec<Set<'a, Example>>,
    pub validation: Vec<Set<'a, Dialogue>>,
    pub test: Vec<Set<'a, Dialogue>>,
}

/// The batches of one epoch.
pub type Epoch<'a> = Vec<Vec<&'a Example>>;

impl<'a> Data<'a> {
    /// Where the recipe names no validation data, a part of each training source is held out.
    pub fn read(recipe: &'a Recipe, tokenizer: &Tokenizer) -> Result<Self> {
        let read_all = |sources: &'a [Source]| -> Result<Vec<_>> {
            sources
                .iter()
                .map(|source| Ok(Set { source, dialogues: corpus::read(&source.path, source.labels.as_deref())? }))
                .collect()
        };
        let (mut train, mut validation, mut test) =
            (read_all(&recipe.train)?, read_all(&recipe.validation)?, read_all(&recipe.test)?);
        for set in train.iter_mut().filter(|_| recipe.validation.is_empty()) {
            let count = set.dialogues.len();
            ensure!(
                count >= MIN_DIALOGUES_TO_SPLIT,
                "{} has {count} dialogues; holding some out takes {MIN_DIALOGUES_TO_SPLIT}, and a few hundred are better",
                set.source.name()
            );
            fastrand::Rng::with_seed(recipe.training.seed.into()).shuffle(&mut set.dialogues);
            for part in [&mut validation, &mut test] {
                part.push(Set {
                    source: set.source,
                    dialogues: set.dialogues.drain(..count / HELD_OUT_EVERY).collect(),
                });
            }
        }
        let held_out = HeldOut::new(validation.iter().chain(&test).flat_map(|set| &set.dialogues));
        let train = train.into_iter().map(|Set { source, dialogues }| {
            let (dropped, mut kept): (Vec<_>, Vec<_>) =
                dialogues.into_iter().partition(|dialogue| held_out.has_copy_of(dialogue));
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
            let drawn =
                source.per_epoch.map_or(usize::MAX, |count| count.get().saturating_mul(recipe.training.epochs.get()));

            fastrand::Rng::with_seed(recipe.training.seed.into()).shuffle(&mut kept);
            Ok(Set {
                source,
                dialogues: kept
                    .into_iter()
                    .take(drawn)
                    .map(|dialogue| Example::new(dialogue, tokenizer))
                    .try_collect()?,
            })
        });
        Ok(Self { train: train.collect::<Result<_>>()?, validation, test })
    }

    /// The whole run's batches. They follow from the seed alone, so a resumed run sees the same ones.
    pub fn epochs(&self, training: &Training) -> Vec<Epoch<'_>> {
        let mut random = fastrand::Rng::with_seed(training.seed.into());
        let draw = |set: &Set<Example>| set.source.per_epoch.map_or(set.dialogues.len(), usize::from);
        let mut draws = self.train.iter().map(|set| (draw(set), set.dialogues.iter().cycle())).collect_vec();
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
        let provenance = self.train.iter().map(|Set { source, dialogues }| Provenance {
            name: source.name(),
            licence: source.licence.clone().unwrap_or_else(|| "not stated".into()),
            dialogues: dialogues.len(),
        });
        provenance.collect()
    }
}
