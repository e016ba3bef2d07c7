//! What every kind of model offers to the analyzer.

use std::time::Duration;

use anyhow::{Result, bail};

use super::bundle::{Kind, Precision};
use super::disk_cache::DiskCache;
use super::prediction::{Pair, Prediction};
use crate::dialogue::{Emotion, Window};

pub trait Model: Send {
    fn info(&self) -> &Info;

    /// One prediction for each window. It does not depend on the other windows.
    fn predict(&mut self, windows: &[Window], pairs: Pairs) -> Result<Vec<Prediction>>;

    /// How many windows keep it busy, where it leaves the CPU time to publish the results of the windows before them.
    fn windows_at_once(&self) -> usize {
        usize::MAX
    }

    /// A unit vector for each text, close together for texts that mean the same.
    fn meanings(&mut self, _texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        bail!("only a cached model knows what texts mean")
    }

    /// Offers room on disk for encoded texts. A model takes it only where reading them is quicker than encoding again.
    fn cache_on(&mut self, _disk: DiskCache) {}

    /// Drops what was derived from a text that has been deleted or edited.
    fn forget(&mut self, _text: &str) {}

    /// How long the encoder alone takes over these windows, once they are tokenised and batched.
    fn time_bare(&mut self, windows: &[Window]) -> Result<Duration>;

    /// The work done since the last call.
    fn take_usage(&mut self) -> Usage;
}

/// Which (target, candidate) pairs a prediction lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairs {
    /// The causes of targets that show an emotion.
    Causes,
    All,
}

impl Pairs {
    pub(super) fn lists(self, pair: &Pair, emotion: Emotion) -> bool {
        self == Self::All || (pair.is_cause && emotion.is_felt())
    }
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Info {
    /// The bundle's name and the start of its checksum, as in `builtin@3fa9c1`.
    pub id: String,
    pub kind: Kind,
    pub precision: Precision,
    pub device: String,
    pub threads: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub cache_hits: u64,
    /// The hits that were read from disk.
    pub disk_hits: u64,
    pub cache_misses: u64,
    pub tokens: u64,
    pub pairs: u64,
}
