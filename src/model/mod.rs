//! Models: windows in, predictions out.

pub mod batching;
pub mod bundle;
mod disk_cache;
mod interface;
pub mod kinds;
mod lanes;
mod load;
mod onnx;
mod own_words;
mod prediction;
pub mod text;

pub use batching::runner::Placement;
pub use bundle::{SCORE, SPAN};
pub use disk_cache::DiskCache;
pub use interface::{Info, Model, Pairs, Usage};
pub use load::{Settings, load, load_bundle};
pub use onnx::array::{Array, HIDDEN, Inputs, Shapes};
pub use onnx::device::Device;
pub use onnx::runtime;
pub use onnx::session::Session;
pub use prediction::{FAR, Feeling, Pair, Prediction, SignalScores, Thresholds};
