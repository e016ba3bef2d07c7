//! The stored form of dialogues: one entry for each turn, and one for each dialogue's header.

use std::sync::Arc;

use compact_str::CompactString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::live::Header;
use super::{Key, Store, Turn};

/// Written in every entry's value. Any change to the stored form needs a new one, and a migration.
pub const FORMAT_VERSION: u32 = 1;

/// A record of the compacted changelog, as JSON. A later entry replaces one with the same key,
/// and one with no value removes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

/// It never quotes the entry, which holds conversation text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnreadableEntry {
    #[error("it has format version {0}, and this release reads version {FORMAT_VERSION}; upgrade emocause")]
    Version(u32),
    #[error("it is not a state record of emocause")]
    Malformed,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    state: T,
}

impl Entry {
    pub fn new(key: &impl Serialize, state: Option<&impl Serialize>) -> Self {
        const PLAIN: &str = "state is plain data with string keys";
        let value = state.map(|state| Versioned { version: FORMAT_VERSION, state });
        Self {
            key: serde_json::to_vec(key).expect(PLAIN),
            value: value.map(|value| serde_json::to_vec(&value).expect(PLAIN)),
        }
    }

    pub fn read_key<K: DeserializeOwned>(&self) -> Result<K, UnreadableEntry> {
        serde_json::from_slice(&self.key).map_err(|_| UnreadableEntry::Malformed)
    }

    pub fn read_state<T: DeserializeOwned>(&self) -> Result<Option<T>, UnreadableEntry> {
        let Some(value) = &self.value else { return Ok(None) };
        let stored: Versioned<&serde_json::value::RawValue> =
            serde_json::from_slice(value).map_err(|_| UnreadableEntry::Malformed)?;
        if stored.version != FORMAT_VERSION {
            return Err(UnreadableEntry::Version(stored.version));
        }
        serde_json::from_str(stored.state.get()).map(Some).map_err(|_| UnreadableEntry::Malformed)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Subject {
    Header(Key),
    Turn(Key, CompactString),
}

impl Store {
    /// The entries for what has changed since the last call. Dropping them unread costs nothing.
    pub fn changelog(&mut self) -> impl Iterator<Item = Entry> {
        let dialogues = &self.dialogues;
        std::mem::take(&mut self.changed).into_iter().map(move |(key, turn_id)| {
            let dialogue = dialogues.get(&key);
            match turn_id {
                None => Entry::new(&Subject::Header(key), dialogue.map(|dialogue| &dialogue.header)),
                Some(id) => {
                    let turn = dialogue.and_then(|dialogue| dialogue.turns.get(&id));
                    Entry::new(&Subject::Turn(key, id), turn)
                }
            }
        })
    }

    /// Replays one entry of the changelog. Compaction may have removed any that were replaced.
    pub fn restore(&mut self, entry: &Entry) -> Result<(), UnreadableEntry> {
        let subject = entry.read_key()?;
        let (Subject::Header(key) | Subject::Turn(key, _)) = &subject;
        let mut dialogue = self.take(key).unwrap_or_default();
        match &subject {
            Subject::Header(_) => dialogue.header = entry.read_state()?.unwrap_or_default(),
            Subject::Turn(_, id) => {
                if let Some(replaced) = dialogue.turns.remove(id) {
                    self.feeds.remove(key, &replaced);
                }
                if let Some(mut turn) = entry.read_state::<Turn>()? {
                    self.feeds.add(key, &turn);
                    if let Some(before) = dialogue.turns.before(turn.place).filter(|before| before.meta == turn.meta) {
                        turn.meta = before.meta.clone();
                    }
                    dialogue.turns.put(Arc::new(turn));
                }
            }
        }
        if dialogue.header != Header::default() || dialogue.turns.len() > 0 {
            self.put(key.clone(), dialogue);
        }
        Ok(())
    }
}
