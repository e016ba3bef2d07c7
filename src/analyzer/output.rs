//! What a batch gives, and how each step adds to it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::events::Events;
use super::shard::{Shard, ShardId};
use crate::dialogue::{Change, Key, Skip, Step};
use crate::event::{EmotionEvent, Record};
use crate::model::{Prediction, Usage};

/// Why a delete in [`Output::not_found`] did nothing.
pub const NOT_FOUND: &str = "no turn outside a dialogue is kept under the delete's `turn_id`; add the turn's \
    `dialogue_id` or `feed`, or `\"standalone\": true` if it had neither and has expired";

#[derive(Debug, Default)]
pub struct Output {
    /// In the order of the changes that gave them.
    pub records: Vec<Record>,
    /// The shard of each record that a batch gave.
    pub owners: Vec<ShardId>,
    /// How many emotion events each change of a batch gave.
    pub emotion_counts: Vec<usize>,
    /// The indexes of the events and links for turns with no ids, which all have the same `Record::key`.
    pub nameless: BTreeSet<usize>,
    pub skipped: Vec<Skip>,
    /// Deletes that named only a turn id, under which no turn stands alone. See [`NOT_FOUND`].
    pub not_found: Vec<Change>,
    /// How many dialogues were forgotten after their idle time.
    pub expired: usize,
    pub usage: Usage,
    pub model_time: Duration,
}

impl Output {
    /// A few words for each change that came to nothing.
    pub fn skip_reasons(&self) -> impl Iterator<Item = &'static str> {
        self.skipped.iter().map(|why| why.label()).chain(self.not_found.iter().map(|_| "not found"))
    }

    /// A step that has a window takes the next of `predictions`.
    pub(super) fn add(
        &mut self,
        step: Step,
        predictions: &mut impl Iterator<Item = Result<Prediction>>,
        events: &Events,
        shard: &mut Shard,
        now: Timestamp,
    ) -> Result<()> {
        match step {
            Step::Wrote { scope, key, window, origin, .. } => {
                let prediction = predictions.next().context("the model left a window out")??;
                let event = events.judged(&scope, key.as_ref(), &window, origin.as_deref(), &prediction);
                let earlier = window.candidates()[1..].iter().find(|turn| turn.speaker == window.target().speaker);
                self.publish(key.as_ref(), event, earlier.map(|turn| turn.id.as_str()), shard, now)?;
            }
            Step::DeletedTurn { key, turn, meta, .. } => {
                self.publish(Some(&key), events.turn_retracted(&key, &turn, meta), None, shard, now)?;
            }
            Step::DeletedDialogue { key, timestamp, meta, arrivals } => {
                let event = events.dialogue_retracted(&key, timestamp, meta, arrivals);
                self.publish(Some(&key), event, None, shard, now)?;
            }
            Step::Closed { key, timestamp } => shard.close(&key, timestamp, &mut self.records)?,
            Step::LeftOut { key, turn } => shard.leave_out(&key, &turn.id, &mut self.records)?,
            Step::Expired { key } => {
                shard.expire_history(&key, &mut self.records)?;
                self.expired += 1;
            }
            Step::NotFound(change) => {
                tracing::warn!("{}: {NOT_FOUND}", change.origin);
                self.not_found.push(*change);
            }
            Step::Skipped(why) => self.skipped.push(why),
        }
        Ok(())
    }

    fn publish(
        &mut self,
        key: Option<&Key>,
        event: EmotionEvent,
        earlier: Option<&str>,
        shard: &mut Shard,
        now: Timestamp,
    ) -> Result<()> {
        let (links, mut alerts_and_summaries): (Vec<_>, _) = (event.links().map(Record::Cause).collect(), Vec::new());
        shard.observe(key, &event, earlier, now, &mut alerts_and_summaries)?;

        let first = self.records.len();
        self.records.push(Record::Emotion(event));
        self.records.extend(links);
        if key.is_none() {
            self.nameless.extend(first..self.records.len());
        }
        self.records.extend(alerts_and_summaries);
        Ok(())
    }
}
