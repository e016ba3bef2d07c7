//! Finds the dialogue of a reply, an edit or a delete that names only a turn, as social feeds do.

use std::collections::HashMap;

use super::{Action, Change, Key, Turn};

/// Where each kept turn of a feed lives, by its alias.
#[derive(Debug, Default)]
pub(super) struct Feeds(HashMap<u64, Key>);

impl Feeds {
    pub fn add(&mut self, key: &Key, turn: &Turn) {
        self.0.extend(turn.alias.map(|alias| (alias, key.clone())));
    }

    /// A restore may see a turn's new home before it sees the turn leave the old one.
    pub fn remove(&mut self, key: &Key, turn: &Turn) {
        if let Some(alias) = turn.alias.filter(|alias| self.0.get(alias) == Some(key)) {
            self.0.remove(&alias);
        }
    }

    /// A known turn stays where it is. A new one joins its parent, or opens a thread.
    pub fn resolve(&self, change: &mut Change) {
        let home = |turn_id| change.alias_of(turn_id).and_then(|alias| self.0.get(&alias));
        if let Some(key) = home(change.turn_id.as_deref()) {
            change.dialogue_id = key.dialogue_id().cloned();
        } else if change.feed.is_some() && change.dialogue_id.is_none() && change.action != Action::Delete {
            let parents = home(change.reply_to.as_deref()).and_then(Key::dialogue_id);
            change.dialogue_id = parents.or(change.reply_to.as_ref()).or(change.turn_id.as_ref()).cloned();
        }
    }
}
