//! A turn as it is kept, and a window of turns as a model reads it.

use std::collections::BTreeMap;
use std::ops::Not;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use compact_str::CompactString;
use half::f16;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub type Meta = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Customer,
    Agent,
    Bot,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Customer, Self::Agent, Self::Bot];

    pub fn name(self) -> &'static str {
        match self {
            Self::Customer => "customer",
            Self::Agent => "agent",
            Self::Bot => "bot",
        }
    }
}

/// Orders a dialogue's turns: by time, then by the sender's own count, then by arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub micros: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequence: Option<u64>,
    pub arrival: u64,
}

impl Place {
    /// Turns from before any time was given cannot show a silence.
    pub fn follows_silence(self, before: Self, idle: Duration) -> bool {
        before.micros != i64::MIN && Duration::from_micros(self.micros.abs_diff(before.micros)) > idle
    }
}

/// What it takes to tell a new edit from a retried one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Edits {
    pub fingerprints: Vec<u64>,
    pub latest: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: CompactString,
    pub speaker: Option<CompactString>,
    /// Counts the dialogue's speakers whose names are masked, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker_number: Option<u32>,
    pub role: Option<Role>,
    pub text: Box<str>,
    pub timestamp: Option<Timestamp>,
    pub meta: Arc<Meta>,
    pub revision: u32,
    /// A deleted turn keeps its id and place, so that a retry cannot bring it back.
    pub deleted: bool,
    /// Its sender gave it no id, so its id is its position.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) numbered: bool,
    pub(super) reply_to: Option<Box<str>>,
    /// Its name in its feed's index.
    pub(crate) alias: Option<u64>,
    pub(super) place: Place,
    /// Turns from before this time, in microseconds, lie beyond a long silence and are no context.
    pub(super) context_since: i64,
    /// The fingerprint of the post, which an edit may have overtaken.
    pub(super) posted: Option<u64>,
    pub(super) edits: Option<Box<Edits>>,
    /// The model's summary of `text`. It is never in the changelog, so state outlives a change of model.
    #[serde(skip)]
    pub vector: OnceLock<Box<[f16]>>,
}

impl Turn {
    /// A turn that belongs to no stored dialogue.
    pub fn new(speaker: Option<&str>, role: Option<Role>, text: &str) -> Self {
        Self { speaker: speaker.map(Into::into), role, text: text.into(), ..Self::default() }
    }

    /// An estimate of resident bytes, with the vector and the indexes. It follows from what is
    /// stored alone, so a restored dialogue weighs what the live one did.
    pub(super) fn weight(&self) -> usize {
        const TURN: usize = 556;
        const ALIAS: usize = 64;
        const META_FIELD: usize = 16;
        let names = [Some(self.id.as_str()), self.speaker.as_deref(), self.reply_to.as_deref()];
        let names: usize = names.into_iter().flatten().map(str::len).sum();
        let meta: usize = self.meta.iter().map(|(name, value)| META_FIELD + name.len() + value.len()).sum();
        let edits = self.edits.as_ref().map_or(0, |edits| size_of::<Edits>() + 8 * edits.fingerprints.len());
        let alias = self.alias.map_or(0, |_| ALIAS + self.id.len());
        TURN + self.text.len() + names + meta + edits + alias
    }
}

/// A target and the earlier turns that may have caused its emotion.
#[derive(Clone, Debug, PartialEq)]
pub struct Window(Vec<Arc<Turn>>);

impl Window {
    /// `earlier` runs backwards from the turn before the target.
    pub fn new(target: Arc<Turn>, earlier: impl IntoIterator<Item = Arc<Turn>>) -> Self {
        Self(std::iter::once(target).chain(earlier).collect())
    }

    pub fn target(&self) -> &Arc<Turn> {
        &self.0[0]
    }

    /// Indexed by distance: the target comes first.
    pub fn candidates(&self) -> &[Arc<Turn>] {
        &self.0
    }
}
