//! What the store holds under one dialogue's key.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::alerting::DialogueHistory;
use crate::dialogue::{Deletion, Dialogue, Key};
use crate::state::{Timer, Value};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct DialogueState {
    /// The turns, which the model reads.
    pub dialogue: Option<Dialogue>,
    /// What the model found in them, from which alerts and summaries are made.
    pub history: Option<DialogueHistory>,
    /// Under a deletion's key this is all there is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<Box<Deletion>>,
    /// The id of the model that gave the turns their vectors.
    model: CompactString,
}

/// What a dialogue can be waiting for. The numbers are stored on disk.
#[derive(Clone, Copy)]
pub(super) enum Queue {
    /// To expire.
    Idle = 0,
    /// To expire, with a history and no turns, as for an alert on a turn with no ids.
    IdleHistory = 1,
    /// To be summed up.
    Quiet = 2,
    /// To be forgotten, as the record of a delete.
    Deletion = 3,
    /// For an answer to a customer. The timer holds the time at which the alert is due.
    Answer = 4,
}

impl DialogueState {
    /// Another model's vectors would mean nothing to this one.
    pub fn read_by(&mut self, model: &str) {
        if self.model != model {
            self.model = model.into();
            self.dialogue.iter_mut().for_each(|dialogue| dialogue.turns.forget_vectors());
        }
    }

    /// How many entries of the changelog stand for it.
    pub fn entries(&self) -> usize {
        self.dialogue.as_ref().map_or(0, |dialogue| 1 + dialogue.turns.len())
            + self.history.as_ref().map_or(0, |history| 1 + history.outcomes.len() + history.alerts.len())
            + usize::from(self.deletion.is_some())
    }
}

impl Value for DialogueState {
    type Key = Key;

    fn weight(&self) -> usize {
        self.dialogue.as_ref().map_or(0, Dialogue::weight) + self.history.as_ref().map_or(0, DialogueHistory::weight)
    }

    fn is_empty(&self) -> bool {
        self.dialogue.is_none() && self.history.is_none() && self.deletion.is_none()
    }

    fn timers(&self) -> impl Iterator<Item = Timer> {
        let timer = |queue, (since, sequence)| Timer { queue: queue as u8, since, sequence };
        let changed = self.dialogue.as_ref().map(|dialogue| (dialogue.header.active_at, dialogue.header.activity));
        let clock = self.history.as_ref().map(|history| history.clock);
        let observed = clock.map(|clock| (clock.active_at, clock.activity));
        let idle = changed.map(|at| timer(Queue::Idle, at)).or(observed.map(|at| timer(Queue::IdleHistory, at)));
        let quiet = observed.filter(|_| clock.is_some_and(|clock| clock.summary_due));
        let deleted = self.deletion.as_ref().map(|deletion| timer(Queue::Deletion, (deletion.applied_at, 0)));
        let waiting = clock.and_then(|clock| Some(timer(Queue::Answer, (clock.wait?.due?, clock.activity))));
        idle.into_iter().chain(quiet.map(|at| timer(Queue::Quiet, at))).chain(deleted).chain(waiting)
    }
}
