//! The events that the page shows, by dialogue, and which dialogues are the worst.

use std::collections::HashMap;

use compact_str::CompactString;
use itertools::Itertools;

use crate::dialogue::{Key, Meta, Role};
use crate::event::EmotionEvent;
use crate::watch::Rule;

/// Past this many turns, the calmer half is let go.
const MAX_TURNS: usize = 160_000;

#[derive(Debug, Default)]
pub(super) struct Dialogues {
    by_key: HashMap<Key, Dialogue>,
    turns: usize,
    arrivals: usize,
    pub left_out: bool,
}

#[derive(Debug, Default)]
pub(super) struct Dialogue {
    pub id: Option<CompactString>,
    pub meta: Meta,
    /// The latest revision of each turn that stands.
    pub events: Vec<EmotionEvent>,
    arrival: usize,
}

impl Dialogues {
    pub fn add(&mut self, mut event: EmotionEvent) {
        let key = match (&event.dialogue_id, &event.turn_id) {
            (Some(id), _) => Key::Dialogue(id.clone()),
            (None, id) => Key::Lone(id.clone().unwrap_or_default()),
        };
        self.arrivals += 1;
        let dialogue =
            self.by_key.entry(key).or_insert_with(|| Dialogue { arrival: self.arrivals, ..Dialogue::default() });
        dialogue.id = event.dialogue_id.take();
        dialogue.meta.append(&mut event.meta);
        self.turns -= dialogue.events.len();
        dialogue.apply(EmotionEvent { pairs: None, ..event });
        self.turns += dialogue.events.len();
        if self.turns > MAX_TURNS {
            self.let_go();
        }
    }

    /// Those that end upset come first, and then the more upset.
    pub fn worst_first(self) -> Vec<Dialogue> {
        let standing = self.by_key.into_values().flat_map(Dialogue::settled);
        let ranked = standing.map(|dialogue| (dialogue.rank(), dialogue)).sorted_by_key(|(rank, _)| *rank);
        ranked.map(|(_, dialogue)| dialogue).collect()
    }

    fn let_go(&mut self) {
        let ranked = self.by_key.drain().sorted_by_cached_key(|(_, dialogue)| dialogue.rank());
        (self.turns, self.left_out) = (0, true);
        for (key, mut dialogue) in ranked {
            dialogue.events.truncate(MAX_TURNS / 2 - self.turns);
            if !dialogue.events.is_empty() {
                self.turns += dialogue.events.len();
                self.by_key.insert(key, dialogue);
            }
        }
    }
}

impl Dialogue {
    pub fn upset_turns(&self) -> impl Iterator<Item = &EmotionEvent> {
        self.events.iter().filter(|event| event.emotion.is_upset() && matches!(event.role, None | Some(Role::Customer)))
    }

    pub fn ends_upset(&self) -> bool {
        Rule::default().at_first_match().holds_after(&self.events)
    }

    fn rank(&self) -> (bool, i64, usize) {
        let upset: f32 = self.upset_turns().map(|event| event.scores.upset()).sum();
        (!self.ends_upset(), -(upset * 1000.0) as i64, self.arrival)
    }

    fn apply(&mut self, event: EmotionEvent) {
        if event.revision == 0 {
            return self.events.push(event);
        }
        let Some(turn_id) = &event.turn_id else { return self.events.clear() };
        self.events.iter_mut().for_each(|other| other.causes.retain(|cause| cause.turn_id != *turn_id));
        let at = self.events.iter().position(|other| other.turn_id == event.turn_id).unwrap_or(self.events.len());
        self.events.retain(|other| other.turn_id != event.turn_id);
        if !event.retracted {
            self.events.insert(at, event);
        }
    }

    /// In the order of time, and without repeats. Posts with no ids share a key, and part here.
    fn settled(self) -> Vec<Self> {
        let mut events = self.events.into_iter().unique_by(|event| event.event_id.clone()).collect_vec();
        if events.iter().all(|event| event.timestamp.is_some()) {
            events.sort_by_key(|event| event.timestamp);
        }
        let with = |events| Self { id: self.id.clone(), meta: self.meta.clone(), events, arrival: self.arrival };
        match self.id {
            Some(_) if !events.is_empty() => vec![with(events)],
            _ => events.into_iter().map(|event| with(vec![event])).collect(),
        }
    }
}
