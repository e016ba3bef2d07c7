//! From settings to a model that is ready to answer.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use super::batching::runner::Placement;
use super::bundle::{Bundle, Kind};
use super::interface::{Info, Model, Pairs};
use super::kinds::{cached, clause, pairwise};
use super::lanes::Lanes;
use super::onnx::device::Device;
use super::onnx::runtime;
use super::own_words::OwnWords;
use crate::dialogue::{Turn, Window};

/// Each thread has its own copy of the weights, so a large host must ask for more than this.
const MAX_DEFAULT_THREADS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A bundle's folder; `None` for the built-in model.
    pub bundle: Option<PathBuf>,
    pub device: Device,
    /// `None` for every core that the process may use, up to eight.
    pub threads: Option<NonZeroUsize>,
}

impl Settings {
    pub fn bundle(&self) -> Result<Bundle> {
        self.bundle.as_deref().map_or_else(Bundle::builtin, Bundle::open)
    }

    /// Loads ONNX Runtime, and settles what was left open.
    pub fn placement(&self) -> Result<Placement> {
        let device = runtime::start(self.device)?;
        let threads = match self.threads {
            Some(threads) => threads.get(),
            None => std::thread::available_parallelism()?.get().min(MAX_DEFAULT_THREADS),
        };
        Ok(Placement { device, threads, like_a_gpu: device != Device::Cpu })
    }

    /// Calls `start` with the placement, which `auto` moves to the CPU if `start` fails on a GPU.
    pub fn place<T>(&self, start: impl Fn(Placement) -> Result<T>) -> Result<T> {
        or_on_the_cpu(self.device, self.placement()?, start)
    }
}

/// Loads a bundle and warms it up.
pub fn load(settings: &Settings) -> Result<Box<dyn Model>> {
    let bundle = settings.bundle()?;
    let one = |placement| -> Result<Box<dyn Model>> { Ok(Box::new(OwnWords(load_bundle(&bundle, placement)?))) };
    settings.place(|placement| match placement.device {
        Device::Cpu => one(placement),
        _ => Ok(Box::new(Lanes::load(placement.threads, || one(Placement { threads: 1, ..placement }))?)),
    })
}

pub fn load_bundle(bundle: &Bundle, placement: Placement) -> Result<Box<dyn Model>> {
    let (Placement { device, threads, .. }, manifest) = (placement, &bundle.manifest);
    let info = Info {
        id: bundle.id(),
        kind: manifest.kind,
        precision: manifest.precision,
        device: device.to_string(),
        threads,
    };
    let mut model: Box<dyn Model> = match manifest.kind {
        Kind::Cached => Box::new(cached::Cached::load(bundle, placement, info)?),
        Kind::Pairwise => Box::new(pairwise::Pairwise::load(bundle, placement, info)?),
        Kind::Clause => Box::new(clause::Clause::load(bundle, placement, info)?),
    };
    model.predict(&[Window::new(Turn::new(None, None, "Hello").into(), [])], Pairs::All)?;
    model.take_usage();
    tracing::debug!(model = model.info().id, %device, threads, "the model is warm");
    Ok(model)
}

/// A GPU that takes the CUDA provider may still fail as a model first runs, for want of memory or of code for its chip.
fn or_on_the_cpu<T>(wanted: Device, placement: Placement, start: impl Fn(Placement) -> Result<T>) -> Result<T> {
    match start(placement) {
        Err(error) if wanted == Device::Auto && placement.device != Device::Cpu => {
            tracing::warn!("the model fails on {}, so it runs on the CPU: {error:#}", placement.device);
            start(Placement { device: Device::Cpu, like_a_gpu: false, ..placement })
        }
        started => started,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_auto_leaves_a_gpu_that_fails() {
        let gpu = Placement { device: Device::Cuda(999), threads: 1, like_a_gpu: true };
        let bundle = Bundle::builtin().unwrap();
        runtime::start(Device::Cpu).unwrap();
        let device =
            |wanted| or_on_the_cpu(wanted, gpu, |it| load_bundle(&bundle, it)).map(|it| it.info().device.clone());
        assert_eq!(device(Device::Auto).unwrap(), "cpu");
        assert!(device(gpu.device).is_err());
    }
}
