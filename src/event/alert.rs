//! The record for a speaker who needs a person now, and for the end of that need.

use compact_str::CompactString;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Span;
use crate::dialogue::{Emotion, Meta, Role};

/// A `cleared` record repeats the `raised` one, without its causes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub event_id: String,
    pub alert_id: String,
    pub status: AlertStatus,
    pub cleared_by: Option<ClearedBy>,
    pub rule: CompactString,
    /// It was raised for an old turn, so it need page no one.
    pub stale: bool,
    pub dialogue_id: Option<CompactString>,
    /// The turn that raised it.
    pub turn_id: Option<CompactString>,
    pub speaker: Option<CompactString>,
    pub role: Option<Role>,
    /// Of the turn or close that raised or cleared it.
    pub timestamp: Option<Timestamp>,
    pub meta: Meta,
    pub emotion: Emotion,
    /// The turn's scores, summed over the rule's emotions.
    pub score: f32,
    /// The latest turn's first.
    pub causes: Vec<Quote>,
    pub model: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlertStatus {
    #[default]
    Raised,
    Cleared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClearedBy {
    Recovery,
    Close,
    /// The turns behind it were edited or deleted.
    Retraction,
    /// A stale alert gave way to a fresh one.
    Renewal,
    Expiry,
    Eviction,
}

/// The words that caused an emotion, and who said them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub turn_id: CompactString,
    pub speaker: Option<CompactString>,
    pub role: Option<Role>,
    pub confidence: f32,
    pub span: Span,
}
