//! Models: windows in, predictions out.

mod prediction;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;

pub use prediction::{Pair, Prediction};

use crate::dialogue::Window;

pub trait Model: Send {
    fn info(&self) -> &Info;

    /// One prediction for each window. It does not depend on the other windows.
    fn predict(&mut self, windows: &[Window], pairs: Pairs) -> Result<Vec<Prediction>>;

    /// A unit vector for each text, close together for texts that mean the same.
    fn meanings(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>>;

    /// Drops what was derived from a text that has been deleted or edited.
    fn forget(&mut self, text: &str);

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

#[derive(Clone, Debug, serde::Serialize)]
pub struct Info {
    /// The bundle's name and the start of its checksum, as in `builtin@3fa9c1`.
    pub id: String,
    pub kind: &'static str,
    pub precision: &'static str,
    pub device: String,
    pub threads: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub cache_hits: u64,
    pub cache_misses: u64,
    pub tokens: u64,
    pub pairs: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    #[default]
    Auto,
    Cpu,
    Cuda(u16),
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => (other.strip_prefix("cuda:").and_then(|index| index.parse().ok()))
                .map(Self::Cuda)
                .ok_or("expected auto, cpu, cuda or cuda:N"),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A bundle's folder; `None` for the built-in model.
    pub bundle: Option<PathBuf>,
    pub device: Device,
    /// `None` for every core that the process may use.
    pub threads: Option<NonZeroUsize>,
}

/// Loads a bundle and warms it up.
pub fn load(_settings: &Settings) -> Result<Box<dyn Model>> {
    anyhow::bail!("no model kind is implemented yet")
}
