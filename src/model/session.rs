//! One graph of a bundle, loaded into ONNX Runtime.

use std::sync::Arc;

use anyhow::{Context, Result};
use ort::environment::Environment;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};
use ort::value::{DynValue, Tensor};

use super::bundle::{Bundle, WEIGHTS};
use super::{Array, Device, Feed, runtime};

pub struct Session(ort::session::Session);

impl Session {
    pub fn load(bundle: &Bundle, graph: &str, device: Device) -> Result<Self> {
        Self::new(bundle.file(graph)?, bundle.file(WEIGHTS)?, device)
            .with_context(|| format!("cannot load the model's {graph}"))
    }

    pub fn new(graph: &[u8], weights: &Arc<[u8]>, device: Device) -> Result<Self> {
        let environment = runtime::environment(device)?;
        let load = || -> ort::Result<_> {
            builder(environment, device)?
                .with_external_initializer_file_in_memory(WEIGHTS, weights.clone())?
                .commit_from_memory(graph)
        };
        Ok(Self(load()?))
    }

    /// The values of the named outputs, flattened. A kind's networks share one feed and one list of outputs,
    /// so inputs that this graph does not read are dropped, and outputs that it lacks are empty.
    pub fn run<const N: usize>(&mut self, feed: Feed, outputs: [&str; N]) -> Result<[Vec<f32>; N]> {
        let read = feed.into_iter().filter(|(name, _)| self.0.inputs().iter().any(|input| input.name() == *name));
        let inputs = read.map(|(name, array)| Ok((name, value(array)?))).collect::<Result<Vec<_>>>()?;
        let results = self.0.run(inputs).context("the model failed")?;
        let mut values = [const { Vec::new() }; N];
        for (name, values) in outputs.into_iter().zip(&mut values) {
            if let Some(result) = results.get(name) {
                values.extend(result.try_extract_tensor::<f32>()?.1);
            }
        }
        Ok(values)
    }
}

/// Fails where the device cannot be used, since ONNX Runtime would fall back to the CPU in silence.
pub(super) fn builder(environment: &Environment, device: Device) -> ort::Result<SessionBuilder> {
    // One thread a session: sessions side by side scale better than threads inside one.
    let builder = ort::session::Session::builder(environment)?.with_intra_threads(1)?.with_memory_pattern(false)?;
    Ok(match device {
        Device::Cuda(index) => {
            let cuda = ort::ep::CUDA::default().with_device_id(index.into());
            builder.with_execution_providers([cuda.build().error_on_failure()])?
        }
        // The higher levels fuse layer normalisation into a slower kernel.
        Device::Auto | Device::Cpu => builder.with_optimization_level(GraphOptimizationLevel::Level1)?,
    })
}

fn value(array: Array) -> Result<DynValue> {
    Ok(match array {
        Array::Floats(shape, values) => Tensor::from_array((shape, values))?.into_dyn(),
        Array::Indices(shape, values) => Tensor::from_array((shape, values))?.into_dyn(),
    })
}
