//! The state that one partition owns: each live dialogue's turns and alert history, in one store.

mod changelog;
mod deletes;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::config::AnalyzerConfig;
use crate::alerting::{Alerting, DialogueHistory, elapsed};
use crate::dialogue::{Action, Change, Effects, Id, Key, Limits, Scope, Step, Write};
use crate::event::{EmotionEvent, Record};
use crate::state::{Entry, StateError, Storage, Store};
use value::{DialogueState, Queue};

type Result<T> = std::result::Result<T, StateError>;

/// The partition's number; 0 where the input is a file.
pub type ShardId = i32;

/// The place in the changelog up to which a saved shard is a copy of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// A random number that tells this changelog from any other of the same name.
    pub changelog_id: u64,
    pub offset: i64,
}

/// Running totals, which are saved with the store so that opening it need not read every dialogue.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Totals {
    dialogues: usize,
    deletions: usize,
    entries: usize,
    /// These two number the changes and the events, to order dialogues that were active at the same instant.
    changes: u64,
    events: u64,
}

pub struct Shard {
    store: Store<DialogueState>,
    limits: Limits,
    alerting: Alerting,
    totals: Totals,
    saved_at: Option<Position>,
    /// The model's id, once an analyzer has the shard.
    model: Option<String>,
    /// The changelog's next entries. `None` where there is no changelog, so that nothing piles up unread.
    unlogged: Option<BTreeMap<Vec<u8>, Option<Vec<u8>>>>,
}

impl Shard {
    /// One of `count` shards, counted over all instances. Each has an equal share of the cache.
    pub fn open(config: &AnalyzerConfig, count: usize, storage: Storage) -> Result<Self> {
        let store = Store::open(storage, config.limits.bytes / count)?;
        let (totals, saved_at) = store.header()?.unwrap_or_default();
        let alerting = Alerting { config: config.alerting.clone(), idle: config.limits.idle };
        Ok(Self { store, limits: config.limits, alerting, totals, saved_at, model: None, unlogged: None })
    }

    /// From now on each change gives entries, which `take_changelog` must collect.
    pub fn with_changelog(self) -> Self {
        Self { unlogged: Some(BTreeMap::new()), ..self }
    }

    pub(super) fn read_by(self, model: &str) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    pub fn take_changelog(&mut self) -> impl Iterator<Item = Entry> + use<> {
        self.unlogged.as_mut().map(std::mem::take).into_iter().flatten().map(|(key, value)| Entry { key, value })
    }

    /// Makes all changes so far permanent on disk. Call it only when the changelog has committed them, up to `at`.
    pub fn save(&mut self, at: Position) -> Result<()> {
        self.saved_at = Some(at);
        self.store.save(&(self.totals, self.saved_at))
    }

    pub fn saved_at(&self) -> Option<Position> {
        self.saved_at
    }

    pub fn live_dialogues(&self) -> usize {
        self.totals.dialogues
    }

    /// How many entries a fully compacted changelog would hold.
    pub fn entries(&self) -> usize {
        self.totals.entries
    }

    /// An estimate of the bytes that the cached dialogues take.
    pub fn weight(&self) -> usize {
        self.store.weight()
    }

    /// How many dialogues were read back from disk since the last call.
    pub fn take_loads(&mut self) -> u64 {
        self.store.take_loads()
    }

    pub(crate) fn apply(&mut self, change: Change, now: Timestamp, steps: &mut Vec<Step>) -> Result<()> {
        if change.action == Action::Delete {
            return self.delete(change, now, steps);
        }
        let key = self.locate(&change)?;
        let covered = change.action != Action::Close && self.is_covered(key.as_ref(), &change)?;
        self.apply_under(key.as_ref(), change, covered, now, steps)
    }

    fn apply_under(
        &mut self,
        key: Option<&Key>,
        change: Change,
        covered: bool,
        now: Timestamp,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let (mut effects, activity) = (Effects::new(key, self.limits, steps), self.totals.changes);
        effects.covered = covered;
        let Some(key) = key else {
            effects.apply(&mut None, change, now, activity);
            return Ok(());
        };
        let writes = self.write(key, |state| {
            effects.apply(&mut state.dialogue, change, now, activity);
            effects.writes
        })?;
        self.totals.changes += u64::from(writes > 0);
        Ok(())
    }

    /// Release 0.1.0 had no scope in its keys. A dialogue that it stored stays under its key until it expires.
    fn locate(&mut self, change: &Change) -> Result<Option<Key>> {
        let Some(key) = change.locate(|alias| self.store.alias(alias))? else { return Ok(None) };
        let former = Scope::default().key(key.id.clone());
        Ok(Some(if former != key && self.is_former_key(&former, change)? { former } else { key }))
    }

    /// Whether release 0.1.0 stored a dialogue under this key that would now have the change's scope.
    fn is_former_key(&mut self, key: &Key, change: &Change) -> Result<bool> {
        let is_kept = |state: &mut DialogueState| {
            state.dialogue.as_ref().is_some_and(|dialogue| dialogue.is_unscoped_form_of(key.as_str(), change))
        };
        Ok(change.topic.is_none() && key.scope == Scope::default() && self.update(key, is_kept)?)
    }

    /// Forgets dialogues that have been idle for too long, until about `most` turns are gone.
    /// Call it only when all input that was written before `now` has been applied.
    pub(super) fn expire(&mut self, now: Timestamp, most: usize, steps: &mut Vec<Step>) -> Result<()> {
        let mut gone = 0;
        while gone < most
            && let Some(key) = self.due(Queue::Idle, now, |silence| silence > self.limits.idle)?
        {
            let mut effects = Effects::new(Some(&key), self.limits, steps);
            let writes = self.write(&key, |state| {
                effects.expire(&mut state.dialogue);
                effects.writes
            })?;
            gone += writes.max(1);
        }
        self.expire_deletions(now, most)
    }

    /// `key` is `None` for a turn with no ids. `earlier` is the id of an earlier turn by the event's speaker.
    pub(super) fn observe(
        &mut self,
        key: Option<&Key>,
        event: &EmotionEvent,
        earlier: Option<&str>,
        now: Timestamp,
        out: &mut Vec<Record>,
    ) -> Result<()> {
        let has_ids = key.is_some();
        let key = key.cloned().unwrap_or_else(|| Scope::default().key(Id::Lone(event.event_id.as_str().into())));
        let activity = self.totals.events;
        self.totals.events += 1;
        self.update_history(&key, |alerting, history| {
            if let Some((history, earlier)) = history.as_mut().zip(earlier) {
                history.rename_speaker_of(earlier, &event.speaker);
            }
            alerting.observe(&key, history, event, now, activity, out);
            // No delete can find a turn with no ids, so nothing personal is kept of it.
            if let Some(history) = history.as_mut().filter(|_| !has_ids) {
                history.keep_anonymous_alerts();
            }
        })
    }

    pub(super) fn close(&mut self, key: &Key, at: Option<Timestamp>, out: &mut Vec<Record>) -> Result<()> {
        self.update_history(key, |alerting, history| alerting.close(key, history, at, out))
    }

    pub(super) fn leave_out(&mut self, key: &Key, turn_id: &str, out: &mut Vec<Record>) -> Result<()> {
        self.update_history(key, |alerting, history| alerting.leave_out(key, history, turn_id, out))
    }

    pub(super) fn expire_history(&mut self, key: &Key, out: &mut Vec<Record>) -> Result<()> {
        self.update_history(key, |_, history| Alerting::expire(key, history, out))
    }

    /// Raises alerts for customers left waiting, sums up quiet dialogues, and forgets idle histories that have no turns
    /// beside them, at most `most` of each.
    /// Call it only when all input that was written before `now` has been observed.
    pub(super) fn advance_histories(&mut self, now: Timestamp, most: usize, out: &mut Vec<Record>) -> Result<()> {
        for _ in 0..most {
            let Some(key) = self.due(Queue::Answer, now, |overdue| !overdue.is_zero())? else { break };
            self.update_history(&key, |alerting, history| alerting.end_patience(&key, history, now, out))?;
        }
        let quiet = self.alerting.config.quiet.unwrap_or_default();
        for _ in 0..most {
            let Some(key) = self.due(Queue::Quiet, now, |silence| silence >= quiet)? else { break };
            out.extend(self.update_history(&key, |_, history| Alerting::summarise_quiet(&key, history))?);
        }
        for _ in 0..most {
            let Some(key) = self.due(Queue::IdleHistory, now, |silence| silence > self.limits.idle)? else { break };
            self.expire_history(&key, out)?;
        }
        Ok(())
    }

    /// At the end of input, the next summary that is owed. Alerts stay open.
    pub(crate) fn next_summary(&mut self) -> Result<Option<Record>> {
        let Some((key, _)) = self.store.earliest(Queue::Quiet as u8)? else { return Ok(None) };
        self.update(&key, |state| Alerting::summarise_quiet(&key, &mut std::mem::take(state).history))
    }

    /// The key at the front of a queue, if it has been silent for long enough.
    fn due(&self, queue: Queue, now: Timestamp, is_long: impl Fn(Duration) -> bool) -> Result<Option<Key>> {
        Ok(self.store.earliest(queue as u8)?.filter(|(_, since)| is_long(elapsed(*since, now))).map(|(key, _)| key))
    }

    fn update<T>(&mut self, key: &Key, change: impl FnOnce(&mut DialogueState) -> T) -> Result<T> {
        self.store.update(key, |state| {
            if let Some(model) = &self.model {
                state.read_by(model);
            }
            self.totals.track(state, change)
        })
    }

    fn update_history<T>(
        &mut self,
        key: &Key,
        change: impl FnOnce(&Alerting, &mut Option<DialogueHistory>) -> T,
    ) -> Result<T> {
        self.store.update(key, |state| {
            let before = self.unlogged.as_ref().and_then(|_| state.history.clone());
            let outcome = self.totals.track(state, |state| change(&self.alerting, &mut state.history));
            if let Some(unlogged) = &mut self.unlogged {
                let entries = changelog::history_entries(key, before.as_ref(), state.history.as_ref());
                unlogged.extend(entries.into_iter().map(|entry| (entry.key, entry.value)));
            }
            outcome
        })
    }

    /// Changes a dialogue, brings the indexes and the changelog up to date, and returns the number of writes.
    fn write(&mut self, key: &Key, change: impl FnOnce(&mut DialogueState) -> Vec<Write>) -> Result<usize> {
        let writes = self.update_indexed(key, change)?;
        writes.iter().for_each(|write| self.log(|| changelog::dialogue_entry(key, write)));
        Ok(writes.len())
    }

    fn update_indexed(
        &mut self,
        key: &Key,
        change: impl FnOnce(&mut DialogueState) -> Vec<Write>,
    ) -> Result<Vec<Write>> {
        let (names, writes) = self.update(key, |state| {
            let writes = change(state);
            (deletes::index_changes(key, state, &writes), writes)
        })?;
        names.into_iter().try_for_each(|(name, is_listed)| self.store.set_indexed(name, key, is_listed))?;
        writes.iter().try_for_each(|write| self.update_alias(key, write))?;
        Ok(writes)
    }

    fn log(&mut self, entry: impl FnOnce() -> Entry) {
        if let Some(unlogged) = &mut self.unlogged {
            let Entry { key, value } = entry();
            unlogged.insert(key, value);
        }
    }

    fn update_alias(&mut self, key: &Key, write: &Write) -> Result<()> {
        match write {
            Write::Turn(turn) if let Some(alias) = turn.alias => self.store.set_alias(alias, Some(key)),
            // A restore may see a turn arrive in its new dialogue before it sees the turn leave the old one.
            Write::TurnRemoved(turn) if let Some(alias) = turn.alias => match self.store.alias(alias)? {
                Some(home) if home == *key => self.store.set_alias(alias, None),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Replays one entry of the changelog. Compaction may have removed any entry that a later one replaced.
    pub fn restore(&mut self, entry: &Entry) -> anyhow::Result<()> {
        let subject: changelog::Subject = entry.read_key()?;
        let (mut outcome, mut changes, mut events) = (Ok(()), 0, 0);
        self.update_indexed(subject.key(), |state| {
            let writes = subject.restore(entry, state).map_err(|error| outcome = Err(error));
            changes = state.dialogue.as_ref().map_or(0, |dialogue| dialogue.header.activity + 1);
            events = state.history.as_ref().map_or(0, |history| history.clock.activity + 1);
            writes.unwrap_or_default()
        })?;
        self.totals.changes = self.totals.changes.max(changes);
        self.totals.events = self.totals.events.max(events);
        Ok(outcome?)
    }
}

impl Totals {
    fn track<T>(&mut self, state: &mut DialogueState, change: impl FnOnce(&mut DialogueState) -> T) -> T {
        self.dialogues -= usize::from(state.dialogue.is_some());
        self.deletions -= usize::from(state.deletion.is_some());
        self.entries -= state.entries();
        let outcome = change(state);
        self.dialogues += usize::from(state.dialogue.is_some());
        self.deletions += usize::from(state.deletion.is_some());
        self.entries += state.entries();
        outcome
    }
}
