//! One dialogue's turns, in order and by id, and the windows over them.

use std::borrow::Borrow;
use std::collections::{HashSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::iter::successors;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use half::f16;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::turn::{Place, Turn, Window};
use crate::halves;

/// How many deleted turns a window looks past, so that its cost is bounded.
const MAX_DELETED_PASSED: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    in_order: VecDeque<Arc<Turn>>,
    by_id: HashSet<ById>,
    weight: usize,
}

impl Transcript {
    pub fn len(&self) -> usize {
        self.in_order.len()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Arc<Turn>> {
        self.in_order.iter()
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Turn>> {
        self.by_id.get(id).map(|found| &found.0)
    }

    /// The opening turn, unless it answers one that was never seen.
    pub fn root(&self) -> Option<&Arc<Turn>> {
        self.in_order.front().filter(|root| root.reply_to.is_none())
    }

    pub fn before(&self, place: Place) -> Option<&Arc<Turn>> {
        self.in_order.get(self.index_of(place).checked_sub(1)?)
    }

    /// Adds the turn, in place of any with its id.
    pub fn put(&mut self, turn: Arc<Turn>) {
        self.remove(&turn.id);
        self.weight += turn.weight();
        self.by_id.insert(ById(turn.clone()));
        self.in_order.insert(self.index_of(turn.place), turn);
    }

    /// Adds a turn that was read from storage. Turns mostly carry the same meta, so they share one copy again.
    pub fn put_restored(&mut self, mut turn: Turn) -> Arc<Turn> {
        if let Some(before) = self.before(turn.place).filter(|before| before.meta == turn.meta) {
            turn.meta = before.meta.clone();
        }
        let turn = Arc::new(turn);
        self.put(turn.clone());
        turn
    }

    pub fn remove(&mut self, id: &str) -> Option<Arc<Turn>> {
        let ById(turn) = self.by_id.take(id)?;
        self.weight -= turn.weight();
        let index = (self.index_of(turn.place)..self.len()).find(|&index| self.in_order[index].id == id)?;
        self.in_order.remove(index)
    }

    pub fn forget_vectors(&mut self) {
        for turn in self.iter().filter(|turn| turn.vector.get().is_some()).cloned().collect_vec() {
            self.put(Arc::new(Turn { vector: OnceLock::new(), ..Turn::clone(&turn) }));
        }
    }

    /// The turn to give up first. The opening one stays, since it is a thread's root.
    pub fn oldest_spare(&self) -> Option<&Arc<Turn>> {
        self.in_order.get(1).filter(|_| self.len() > 2)
    }

    /// The target and what led to it: the turns before it or, in a thread, its ancestors and the root.
    pub fn window(&self, target: &Arc<Turn>, size: usize, idle: Duration) -> Window {
        let in_context = |turn: &&Arc<Turn>| turn.place < target.place && turn.place.micros >= target.context_since;
        let mut earlier: Vec<_> = successors(self.predecessor(target, idle), |turn| self.predecessor(turn, idle))
            .take(size + MAX_DELETED_PASSED)
            .take_while(in_context)
            .filter(|turn| !turn.deleted)
            .take(size - 1)
            .collect();
        let root = self.root().filter(|root| !root.deleted).filter(in_context);
        // With room for one turn only, the parent says more than the root.
        if let Some(root) = root
            && target.reply_to.is_some()
            && size > 2
            && earlier.last().is_none_or(|farthest| farthest.id != root.id)
        {
            earlier.truncate(size - 2);
            earlier.push(root);
        }
        Window::new(target.clone(), earlier.into_iter().cloned())
    }

    fn predecessor(&self, turn: &Turn, idle: Duration) -> Option<&Arc<Turn>> {
        match &turn.reply_to {
            // A parent must be earlier, which also rules out cycles.
            Some(parent) => self.get(parent).filter(|parent| parent.place < turn.place),
            // A turn that arrived late may lie beyond a silence that later turns know nothing of.
            None => self.before(turn.place).filter(|before| !turn.place.follows_silence(before.place, idle)),
        }
    }

    fn index_of(&self, place: Place) -> usize {
        self.in_order.partition_point(|turn| turn.place < place)
    }
}

/// This is the form for the local disk, where each turn has its vector so that it need not be encoded again.
impl Serialize for Transcript {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = |vector: &[f16]| BASE64.encode(halves::to_bytes(vector));
        serializer.collect_seq(self.iter().map(|turn| (turn, turn.vector.get().map(|vector| written(vector)))))
    }
}

impl<'de> Deserialize<'de> for Transcript {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut transcript = Self::default();
        for (turn, vector) in Vec::<(Turn, Option<String>)>::deserialize(deserializer)? {
            if let Some(bytes) = vector.map(|it| BASE64.decode(it)).transpose().map_err(de::Error::custom)? {
                let vector = halves::from_bytes(&bytes).ok_or(de::Error::custom("a vector is cut short"))?;
                turn.vector.get_or_init(|| vector);
            }
            transcript.put_restored(turn);
        }
        Ok(transcript)
    }
}

/// Indexes a turn by its id without a second copy of the id.
#[derive(Debug)]
struct ById(Arc<Turn>);

impl Borrow<str> for ById {
    fn borrow(&self) -> &str {
        &self.0.id
    }
}

impl Hash for ById {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.as_str().hash(state);
    }
}

impl PartialEq for ById {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for ById {}
