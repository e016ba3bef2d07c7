//! The live dialogues of one partition, within a bound on idle time and on memory.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use jiff::Timestamp;

use super::feeds::Feeds;
use super::live::Dialogue;
use super::{Action, Change, Key, Meta, Turn, Window};

/// Past this many turns, a dialogue forgets its oldest.
const MAX_TURNS: usize = 16_384;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Turns in a window, the target included. At least 1.
    pub window: usize,
    /// A silence longer than this ends a dialogue's context.
    pub idle: Duration,
    /// The store's share of the memory budget.
    pub bytes: usize,
}

/// What the store did, in order. `key` is `None` for a turn with no ids.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// A turn is new or revised. `origin` is kept where its sender gave it no id.
    Wrote {
        key: Option<Key>,
        window: Window,
        replaced: Option<Arc<Turn>>,
        origin: Option<String>,
    },
    DeletedTurn {
        key: Key,
        turn: Arc<Turn>,
        replaced: Option<Arc<Turn>>,
        meta: Meta,
    },
    /// Follows the steps for the dialogue's turns, and stands for those that are no longer kept.
    DeletedDialogue {
        key: Key,
        timestamp: Option<Timestamp>,
        meta: Meta,
        arrivals: u64,
    },
    /// The time is the close's own: in a backfill, Kafka's would be later than every turn.
    Closed {
        key: Key,
        timestamp: Option<Timestamp>,
    },
    Departed {
        key: Key,
        why: Departure,
    },
    Skipped(Skip),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    Expired,
    Evicted,
}

/// Why a change gave no event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Blank,
    Repeated,
    Unmatched,
}

impl Skip {
    pub const ALL: [Self; 3] = [Self::Blank, Self::Repeated, Self::Unmatched];

    pub fn label(self) -> &'static str {
        match self {
            Self::Blank => "blank",
            Self::Repeated => "repeated",
            Self::Unmatched => "unmatched",
        }
    }
}

#[derive(Debug)]
pub struct Store {
    limits: Limits,
    pub(super) dialogues: HashMap<Key, Box<Dialogue>>,
    /// Least recently active first.
    by_activity: BTreeSet<(u64, Key)>,
    pub(super) feeds: Feeds,
    weight: usize,
    /// The turns, and with `None` the headers, that the changelog has yet to hear of.
    pub(super) changed: BTreeSet<(Key, Option<CompactString>)>,
}

impl Store {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            dialogues: HashMap::new(),
            by_activity: BTreeSet::new(),
            feeds: Feeds::default(),
            weight: 0,
            changed: BTreeSet::new(),
        }
    }

    pub fn live_dialogues(&self) -> usize {
        self.dialogues.len()
    }

    /// An estimate of the resident bytes.
    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn apply(&mut self, mut change: Change, now: Timestamp, steps: &mut Vec<Step>) {
        if matches!(change.action, Action::Post | Action::Edit) && change.text.trim().is_empty() {
            return steps.push(Step::Skipped(Skip::Blank));
        }
        self.feeds.resolve(&mut change);
        let key = change.key();
        let kept = || self.dialogues.get(key.as_ref()?);
        if change.unmatched && !kept().is_some_and(|dialogue| dialogue.is_followed_by(&change)) {
            return steps.push(Step::Skipped(Skip::Unmatched));
        }
        let Some(key) = key else {
            return steps.push(self.write(&mut Dialogue::default(), None, change).unwrap_or_else(Step::Skipped));
        };
        if change.action == Action::Close {
            return steps.push(Step::Closed { key, timestamp: change.timestamp });
        }
        if self.dialogues.get(&key).is_some_and(|dialogue| dialogue.is_restarted_by(&change, self.limits.idle)) {
            steps.extend(self.depart(key.clone(), Departure::Expired));
        }
        let mut dialogue = self.take(&key).unwrap_or_default();
        let step = match change.action {
            Action::Delete if change.turn_id.is_some() => self.delete_turn(&mut dialogue, &key, change),
            Action::Delete => self.delete_dialogue(&mut dialogue, &key, change, steps),
            _ => self.write(&mut dialogue, Some(&key), change),
        };
        if step.is_ok() {
            dialogue.header.activity = self.by_activity.last().map_or(0, |(latest, _)| latest + 1);
            dialogue.header.active_at = now;
            self.changed.insert((key.clone(), None));
            self.trim(&mut dialogue, &key);
        }
        steps.push(step.unwrap_or_else(Step::Skipped));
        self.put(key, dialogue);
        while self.weight > self.limits.bytes && self.dialogues.len() > 1 {
            steps.extend(self.drop_least_active(Departure::Evicted));
        }
    }

    /// Forgets dialogues that have been idle for too long, until about `most` turns are gone.
    /// Call it only when all input that was written before `now` has been applied.
    pub fn expire(&mut self, now: Timestamp, most: usize, steps: &mut Vec<Step>) {
        let mut gone = 0;
        while let Some((_, key)) = self.by_activity.first().filter(|_| gone < most) {
            gone += self.dialogues[key].turns.len().max(1);
            let silence = Duration::try_from(now.duration_since(self.dialogues[key].header.active_at));
            if silence.unwrap_or_default() <= self.limits.idle {
                return;
            }
            steps.extend(self.drop_least_active(Departure::Expired));
        }
    }

    fn write(&mut self, dialogue: &mut Dialogue, key: Option<&Key>, change: Change) -> Result<Step, Skip> {
        let replaced = dialogue.known(&change);
        let origin = change.turn_id.is_none().then(|| change.origin.clone());
        let turn = dialogue.write(change, self.limits.idle)?;
        if let Some(key) = key {
            self.note_kept(key, &turn);
        }
        if replaced.as_ref().is_some_and(|replaced| replaced.revision == turn.revision) {
            return Ok(Step::Skipped(Skip::Repeated));
        }
        let window = dialogue.turns.window(&turn, self.limits.window, self.limits.idle);
        Ok(Step::Wrote { key: key.cloned(), window, replaced, origin })
    }

    fn delete_turn(&mut self, dialogue: &mut Dialogue, key: &Key, change: Change) -> Result<Step, Skip> {
        let (replaced, meta) = (dialogue.known(&change), change.meta.clone());
        let turn = dialogue.delete(change, self.limits.idle)?;
        self.note_kept(key, &turn);
        Ok(Step::DeletedTurn { key: key.clone(), turn, replaced, meta })
    }

    fn delete_dialogue(
        &mut self,
        dialogue: &mut Dialogue,
        key: &Key,
        change: Change,
        steps: &mut Vec<Step>,
    ) -> Result<Step, Skip> {
        let is_later = change.timestamp > dialogue.header.deleted_at;
        if (dialogue.header.deleted && !is_later) || dialogue.was_deleted_since(&change) {
            return Err(Skip::Repeated);
        }
        dialogue.header.deleted = true;
        dialogue.header.deleted_at = dialogue.header.deleted_at.max(change.timestamp);
        if change.timestamp.is_none() {
            dialogue.header.delete_received = change.received;
        }
        let standing: Vec<_> = dialogue.turns.iter().filter(|turn| !turn.deleted).cloned().collect();
        for replaced in standing {
            let turn = dialogue.erase(&replaced);
            self.note_kept(key, &turn);
            // Each retraction has its turn's own meta. Thousands of copies of the delete's would know no budget.
            steps.push(Step::DeletedTurn { key: key.clone(), turn, replaced: Some(replaced), meta: Meta::new() });
        }
        Ok(Step::DeletedDialogue {
            key: key.clone(),
            timestamp: change.time(),
            meta: change.meta,
            arrivals: dialogue.header.arrivals,
        })
    }

    /// Keeps one dialogue from growing without end, or crowding out all others.
    fn trim(&mut self, dialogue: &mut Dialogue, key: &Key) {
        while (dialogue.turns.len() > MAX_TURNS || dialogue.weight() > self.limits.bytes / 2)
            && let Some(turn) = dialogue.turns.oldest_spare().cloned()
        {
            dialogue.turns.remove(&turn.id);
            self.note_dropped(key, &turn);
        }
    }

    fn drop_least_active(&mut self, why: Departure) -> Option<Step> {
        self.depart(self.by_activity.first()?.1.clone(), why)
    }

    fn depart(&mut self, key: Key, why: Departure) -> Option<Step> {
        let dialogue = self.take(&key)?;
        dialogue.turns.iter().for_each(|turn| self.note_dropped(&key, turn));
        self.changed.insert((key.clone(), None));
        Some(Step::Departed { key, why })
    }

    fn note_kept(&mut self, key: &Key, turn: &Turn) {
        self.feeds.add(key, turn);
        self.changed.insert((key.clone(), Some(turn.id.clone())));
    }

    fn note_dropped(&mut self, key: &Key, turn: &Turn) {
        self.feeds.remove(key, turn);
        self.changed.insert((key.clone(), Some(turn.id.clone())));
    }

    pub(super) fn take(&mut self, key: &Key) -> Option<Box<Dialogue>> {
        let dialogue = self.dialogues.remove(key)?;
        self.by_activity.remove(&(dialogue.header.activity, key.clone()));
        self.weight -= dialogue.weight();
        Some(dialogue)
    }

    pub(super) fn put(&mut self, key: Key, dialogue: Box<Dialogue>) {
        self.weight += dialogue.weight();
        self.by_activity.insert((dialogue.header.activity, key.clone()));
        self.dialogues.insert(key, dialogue);
    }
}
