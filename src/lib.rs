//! Finds the emotion of each conversation turn, and the words that caused it.
//!
//! ```
//! use emocause::{Analyzer, Emotion, Turn};
//!
//! let mut analyzer = Analyzer::builder().install_runtime(true).build()?;
//! let analysis = analyzer.analyze([
//!     Turn::agent("We cannot refund this order."),
//!     Turn::customer("Are you kidding me? This is ridiculous!"),
//! ])?;
//! assert_eq!(analysis.emotions[1].emotion, Emotion::Anger);
//! for cause in &analysis.emotions[1].causes {
//!     println!("because of turn {}: {}", cause.turn_id, cause.span.text);
//! }
//! # Ok::<(), emocause::Error>(())
//! ```
//!
//! [`Analyzer::analyze`] takes a whole conversation, and [`Analyzer::push`] takes turns as they are written. With
//! `default-features = false` the crate leaves out the commands, and Kafka and clap with them.

// The core has some parts that only the commands call. The default build still reports what nothing calls.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[doc(inline)]
pub use codec::Reason as BadTurnReason;
#[doc(inline)]
pub use dialogue::{Action, Emotion, Meta, Role, Scores, Signal};
#[doc(inline)]
pub use event::{
    Alert, AlertStatus, Cause, CauseLink, ClearedBy, EmotionEvent, EndedBy, JudgedPair, Quote, Record, Severity, Span,
    SpeakerArc, Summary, TurningPoint,
};
pub use jiff::Timestamp;
pub use library::{Analysis, Analyzer, Builder, Error, ReasonOptions, Table, TableAnalysis, TableOptions, Turn};
#[doc(inline)]
pub use model::{Device, Info as ModelInfo};
#[doc(inline)]
pub use reasons::{Phrase, Reason, Trend};

mod halves;
mod https;
mod library;
mod threads;

// The hidden modules are public for the programs and the tests alone. They change without notice.
#[doc(hidden)]
pub mod alerting;
#[doc(hidden)]
pub mod analyzer;
#[doc(hidden)]
pub mod codec;
#[doc(hidden)]
pub mod dialogue;
#[doc(hidden)]
pub mod event;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod reasons;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod state;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod api;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod corpus;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod desk;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod eval;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod http;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod kafka;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod observe;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod stream;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod train;
