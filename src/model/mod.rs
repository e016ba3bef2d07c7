//! Models: windows in, predictions out.

mod array;
pub mod bundle;
pub mod cached;
pub mod language;
mod prediction;
pub mod runtime;
mod session;
mod span;
pub mod tokens;
mod workers;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;

pub use array::{Array, Feed};
pub use prediction::{FAR, Pair, Prediction, Thresholds};
pub use session::Session;

use crate::dialogue::{Turn, Window};
use bundle::{Bundle, Kind, Precision};

/// Each thread has its own copy of the weights, so a large host must ask for more than this.
const MAX_DEFAULT_THREADS: usize = 8;

pub trait Model: Send {
    fn info(&self) -> &Info;

    /// One prediction for each window. It does not depend on the other windows.
    fn predict(&mut self, windows: &[Window], pairs: Pairs) -> Result<Vec<Prediction>>;

    /// A unit vector for each text, close together for texts that mean the same.
    fn meanings(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>>;

    /// Drops what was derived from a text that has been deleted or edited.
    fn forget(&mut self, text: &str);

    /// How long the encoder alone takes over these texts, once they are tokenised and batched.
    fn time_bare(&mut self, texts: &[&str]) -> Result<Duration>;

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
    pub kind: Kind,
    pub precision: Precision,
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
    /// `None` for every core that the process may use, up to eight.
    pub threads: Option<NonZeroUsize>,
}

/// Loads a bundle and warms it up.
pub fn load(settings: &Settings) -> Result<Box<dyn Model>> {
    let bundle = settings.bundle.as_deref().map_or_else(Bundle::builtin, Bundle::open)?;
    load_bundle(&bundle, settings.device, settings.threads)
}

pub fn load_bundle(bundle: &Bundle, device: Device, threads: Option<NonZeroUsize>) -> Result<Box<dyn Model>> {
    let device = runtime::start(device)?;
    let threads = match (device, threads) {
        (Device::Cuda(_), _) => 1,
        (_, Some(threads)) => threads.get(),
        (_, None) => std::thread::available_parallelism()?.get().min(MAX_DEFAULT_THREADS),
    };
    let manifest = &bundle.manifest;
    let info = Info {
        id: bundle.id(),
        kind: manifest.kind,
        precision: manifest.precision,
        device: device.to_string(),
        threads,
    };
    let mut model: Box<dyn Model> = match manifest.kind {
        Kind::Cached => Box::new(cached::Cached::load(bundle, device, info)?),
    };
    model.predict(&[Window::new(Turn::new(None, None, "Hello").into(), [])], Pairs::All)?;
    model.take_usage();
    tracing::debug!(model = model.info().id, %device, threads, "the model is warm");
    Ok(model)
}
