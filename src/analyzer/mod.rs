//! Changes in, records out, in batches and in order. Every command that runs a model goes through here.

mod config;
mod events;
mod output;
mod shard;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::iter::repeat;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::{Either, Itertools};
use jiff::Timestamp;

pub use config::AnalyzerConfig;
pub use output::{NOT_FOUND, Output};
pub use shard::{Position, Shard, ShardId};

use crate::dialogue::{Change, Step};
use crate::event::{Alert, Record};
use crate::model::{Info, Model, Pairs};
use crate::threads::ahead;
use events::Events;

/// A batch is full at this many changes or this much text, which is some 16,000 tokens.
pub const BATCH_CHANGES: usize = 1024;
const BATCH_TEXT_BYTES: usize = 64 * 1024;
/// Turns that one call expires, so that its changelog entries fit in a transaction.
const EXPIRED_AT_ONCE: usize = 5000;

#[derive(Debug, Default)]
pub struct Batch {
    changes: Vec<(ShardId, Change)>,
    text_bytes: usize,
}

impl Batch {
    pub fn push(&mut self, shard: ShardId, change: Change) {
        self.text_bytes += change.text.len();
        self.changes.push((shard, change));
    }

    pub fn len(&self) -> usize {
        self.changes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// More would add delay and no speed.
    pub fn is_full(&self) -> bool {
        self.len() >= BATCH_CHANGES || self.text_bytes >= BATCH_TEXT_BYTES
    }
}

pub struct Analyzer {
    model: Box<dyn Model>,
    settings: AnalyzerConfig,
    shards: BTreeMap<ShardId, Shard>,
}

impl Analyzer {
    /// It owns no shard until one is adopted.
    pub fn new(model: Box<dyn Model>, settings: AnalyzerConfig) -> Self {
        Self { model, settings, shards: BTreeMap::new() }
    }

    pub fn info(&self) -> &Info {
        self.model.info()
    }

    pub fn model_mut(&mut self) -> &mut dyn Model {
        &mut *self.model
    }

    pub fn into_model(self) -> Box<dyn Model> {
        self.model
    }

    pub fn adopt(&mut self, id: ShardId, shard: Shard) {
        self.shards.insert(id, shard.read_by(&self.model.info().id));
    }

    /// To roll a shard back, release it and adopt one restored from the changelog.
    pub fn release(&mut self, id: ShardId) -> Option<Shard> {
        self.shards.remove(&id)
    }

    pub fn shards(&mut self) -> impl Iterator<Item = (ShardId, &mut Shard)> {
        self.shards.iter_mut().map(|(&id, shard)| (id, shard))
    }

    /// `now` is the wall clock. It decides when dialogues go quiet or expire and which alerts are
    /// stale, and never what an emotion event says.
    pub fn analyze(&mut self, batch: Batch, now: Timestamp) -> Result<Output> {
        let (mut steps, mut owners) = (Vec::with_capacity(batch.len()), Vec::with_capacity(batch.len()));
        let mut emotion_counts = Vec::with_capacity(batch.len());
        for (id, mut change) in batch.changes {
            self.settings.mask.change(&mut change);
            self.shard(id)?.apply(change, now, &mut steps)?;
            emotion_counts.push(steps[owners.len()..].iter().filter(|step| step.gives_emotion()).count());
            owners.resize(steps.len(), id);
        }
        let output = self.carry_out(steps, owners, now)?;
        Ok(self.redact(Output { emotion_counts, ..output }))
    }

    /// Lets time pass for a shard. Call it only when all its input from before `now` is analysed.
    pub fn advance(&mut self, id: ShardId, now: Timestamp) -> Result<Output> {
        let mut steps = Vec::new();
        self.shard(id)?.expire(now, EXPIRED_AT_ONCE, &mut steps)?;
        let mut output = self.carry_out(steps, repeat(id), now)?;
        self.shard(id)?.advance_histories(now, EXPIRED_AT_ONCE, &mut output.records)?;
        Ok(self.redact(output))
    }

    pub fn shard(&mut self, id: ShardId) -> Result<&mut Shard> {
        self.shards.get_mut(&id).with_context(|| format!("partition {id} is not owned here"))
    }

    /// `owners` has each step's shard.
    fn carry_out(
        &mut self,
        steps: Vec<Step>,
        owners: impl IntoIterator<Item = ShardId>,
        now: Timestamp,
    ) -> Result<Output> {
        let Self { model, settings, shards } = self;
        let windows = steps.iter().filter_map(Step::window).cloned().collect_vec();
        let gone = steps.iter().filter_map(Step::dropped_turn).cloned().collect_vec();
        let (id, mut model_time) = (model.info().id.clone(), Duration::ZERO);
        let (events, pairs) =
            (Events { model: &id, settings }, if settings.all_pairs { Pairs::All } else { Pairs::Causes });
        let parts = windows.chunks(model.windows_at_once()).map(|part| {
            let started = Instant::now();
            model.predict(part, pairs).inspect(|_| model_time += started.elapsed())
        });
        let mut output = Output::default();
        thread::scope(|scope| {
            let parts = if parts.len() > 1 { Either::Left(ahead(scope, parts)) } else { Either::Right(parts) };
            let mut predictions = parts.flatten_ok();
            for (step, owner) in steps.into_iter().zip(owners) {
                let shard = shards.get_mut(&owner).context("a step has lost its partition")?;
                output.add(step, &mut predictions, &events, shard, now)?;
                output.owners.resize(output.records.len(), owner);
            }
            anyhow::Ok(())
        })?;
        gone.iter().for_each(|turn| model.forget(&turn.text));
        Ok(Output { model_time, usage: model.take_usage(), ..output })
    }

    /// Takes out the words that are not to be published.
    fn redact(&self, mut output: Output) -> Output {
        for record in &mut output.records {
            match record {
                Record::Emotion(event) if !self.settings.include_text => event.text = None,
                // A waiting customer's words were stored, perhaps by a run that did not mask them.
                Record::Alert(Alert { trigger: Some(words), .. }) => *words = self.settings.mask.text(words).into(),
                _ => {}
            }
        }
        output
    }
}
