//! What a change leads to. The analyzer turns each step into the records that it publishes.

use std::sync::Arc;

use jiff::Timestamp;

use super::change::Change;
use super::key::{Key, Scope};
use super::turn::{Meta, Turn, Window};

/// `key` is `None` for a turn with no ids.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// A turn is new or revised. `origin` is kept where its sender gave it no id.
    Wrote {
        scope: Scope,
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
    /// The dialogue has grown too long to keep this turn.
    LeftOut {
        key: Key,
        turn: Arc<Turn>,
    },
    /// The dialogue was idle for too long, and is forgotten.
    Expired {
        key: Key,
    },
    /// A delete named only a turn, and no turn stands alone under that id. It may be in a dialogue, so nothing is confirmed.
    NotFound(Box<Change>),
    Skipped(Skip),
}

impl Step {
    /// What the model is to judge.
    pub fn window(&self) -> Option<&Window> {
        if let Self::Wrote { window, .. } = self { Some(window) } else { None }
    }

    /// The turn whose text is no longer kept.
    pub fn dropped_turn(&self) -> Option<&Arc<Turn>> {
        match self {
            Self::Wrote { replaced, .. } | Self::DeletedTurn { replaced, .. } => replaced.as_ref(),
            Self::LeftOut { turn, .. } => Some(turn),
            _ => None,
        }
    }

    /// Whether it is published as an emotion event, which may be a retraction.
    pub fn gives_emotion(&self) -> bool {
        matches!(self, Self::Wrote { .. } | Self::DeletedTurn { .. } | Self::DeletedDialogue { .. })
    }
}

/// Why a change gave no event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Blank,
    Repeated,
    Unmatched,
    /// It was written before a delete that covers it.
    Deleted,
}

impl Skip {
    pub const ALL: [Self; 4] = [Self::Blank, Self::Repeated, Self::Unmatched, Self::Deleted];

    pub fn label(self) -> &'static str {
        match self {
            Self::Blank => "blank",
            Self::Repeated => "repeated",
            Self::Unmatched => "unmatched",
            Self::Deleted => "deleted",
        }
    }
}
