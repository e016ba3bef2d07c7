//! Everything that speaks Kafka. `serve` runs two pipelines, each a consumer group of its own:
//!
//! ```text
//! input topics ─► Rekey ─► rekey topic ─► Analysis ─► outputs and state
//! ```
//!
//! With `--keyed` the second reads the input itself. A pipeline is three threads, so that neither
//! polling nor committing waits for the model: pump ─► worker ─► committer.

mod analysis;
mod bookmark;
pub mod check;
mod client;
mod cluster;
mod committer;
mod dead_letter;
mod embedded;
mod intake;
mod lane;
mod lifelines;
mod message;
mod oauth;
mod opener;
mod outbox;
mod pipeline;
mod placement;
mod probe;
mod pump;
mod rekey;
mod replay;
mod restore;
mod scan;
mod service;
mod setbacks;
mod settings;
mod survey;
mod topics;
mod worker;

pub use client::Connection;
pub use cluster::{Cluster, Layout, Problem};
pub use embedded::EmbeddedBroker;
pub use replay::{Replay, Replayed};
pub use scan::read_topic;
pub use service::{Parts, serve};
pub use settings::{Guarantee, Settings, Start};
pub use topics::{Kind, Need, Topics};
