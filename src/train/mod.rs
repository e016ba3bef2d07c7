//! The trainer: a recipe and labelled dialogues in, a bundle out.

mod bert;
mod cached;
mod data;
mod fit;
mod hub;
mod onnx;
mod ops;
mod optimizer;
mod overlap;
mod parameters;
#[cfg(test)]
mod parity;
mod pretrained;
mod quantise;
mod recipe;
mod thresholds;
mod torch;
mod validation;

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::dialogue::{Emotion, stable_hash};
use crate::eval;
use crate::model::bundle::{self, Bundle, Files, Manifest, Precision};
use crate::model::tokens::Tokenizer;
use crate::model::{self, Device, Thresholds};
use cached::{Depth, Learner, Network};
use data::{Data, Epoch};
use fit::Checkpoints;
use onnx::Storage;
use optimizer::Optimizer;
use parameters::Parameters;
use pretrained::Pretrained;
use recipe::Recipe;
use validation::Judge;

const CHECKPOINT: &str = "checkpoint.safetensors";

pub struct Settings {
    /// A recipe, or labelled dialogues to fine-tune on.
    pub recipe: PathBuf,
    /// The bundle to fine-tune; `None` for the built-in one.
    pub model: Option<PathBuf>,
    pub data: PathBuf,
    pub out: PathBuf,
    pub precision: Precision,
    pub device: Device,
    pub threads: Option<NonZeroUsize>,
    pub checkpoint_every: Duration,
}

/// Trains, or goes on from the checkpoint in `out`, and writes the bundle there after each epoch.
/// A fine-tuning ends by writing its figures before and after to `report`.
pub fn run(settings: &Settings, report: &mut impl Write) -> Result<()> {
    let recipe = Recipe::read(&settings.recipe, &settings.data)?;
    let device = torch_device(settings)?;
    // Validation needs ONNX Runtime; better to find it missing now than after an epoch.
    model::runtime::start(Device::Cpu)?;
    let start = Start::load(&recipe, settings)?;
    let tokenizer = Tokenizer::new(&start.pretrained.tokenizer)?;
    let mut data = Data::read(&recipe, &tokenizer)?;
    fs::create_dir_all(&settings.out).with_context(|| format!("cannot create {}", settings.out.display()))?;

    tch::manual_seed(recipe.training.seed.into());
    let mut parameters = Parameters::new(device, &start.pretrained.weights);
    let network = Network::new(&mut parameters, &start.pretrained, start.depth)?;
    let learner = Learner { network: &network, training: &recipe.training, frame: tokenizer.frame, device };
    for set in data.train.iter_mut().filter(|set| set.source.keep_meaning) {
        tracing::info!("{}: noting what its causes mean before training", set.source.name());
        learner.anchor_meanings(&mut set.dialogues);
    }

    let epochs = data.epochs(&recipe.training);
    let run = fingerprint(&recipe, &start, &epochs)?;
    let mut optimizer = Optimizer::new(&parameters, &recipe.training, epochs.iter().map(Vec::len).sum(), run);
    let judge = Judge { window: recipe.training.window.get(), threads: settings.threads };
    let write_bundle = || {
        let files = match (settings.precision, &start.pretrained.input_scales) {
            (Precision::Fp32, _) => network.export(Storage::Fp32),
            // With the scales that they came with, frozen int8 weights come out as they went in.
            (Precision::Int8, Some(scales)) => network.export(Storage::Int8(scales)),
            (Precision::Int8, None) => network.export(Storage::Int8(&learner.calibrate(&epochs[0]))),
        };
        let mut bundle = pack(files?, &recipe, &start, &data, settings.precision);
        bundle.manifest.thresholds = judge.thresholds(&bundle, &data.validation)?;
        bundle.save(&settings.out).map(|()| bundle)
    };
    let checkpoints = Checkpoints { path: &settings.out.join(CHECKPOINT), every: settings.checkpoint_every };
    fit::fit(&learner, &epochs, &mut optimizer, &checkpoints, || write_bundle().map(drop))?;
    let after = write_bundle()?;
    tracing::info!("the bundle is ready: emocause analyze --model {}", settings.out.display());

    let test = data.test.iter().flat_map(|set| &set.dialogues).cloned().collect_vec();
    if let Some(before) = start.bundle.filter(|_| !test.is_empty()) {
        writeln!(report, "On {} held-out dialogues:", test.len())?;
        eval::write_table(
            report,
            [("after", &judge.figures(&after, &test)?), ("before", &judge.figures(&before, &test)?)],
        )?;
    }
    Ok(())
}

/// What a run starts from.
struct Start {
    pretrained: Pretrained,
    depth: Depth,
    /// The bundle that is being fine-tuned.
    bundle: Option<Bundle>,
}

impl Start {
    fn load(recipe: &Recipe, settings: &Settings) -> Result<Self> {
        if let Some(encoder) = &recipe.encoder {
            ensure!(
                settings.model.is_none(),
                "--model names a bundle to fine-tune, but the recipe starts from an encoder"
            );
            return Ok(Self {
                pretrained: Pretrained::encoder(encoder)?,
                depth: recipe.network.unwrap_or_default(),
                bundle: None,
            });
        }
        let bundle = settings.model.as_deref().map_or_else(Bundle::builtin, Bundle::open)?;
        let depth = Depth::deserialize(&bundle.manifest.network["depth"])?;
        Ok(Self { pretrained: Pretrained::bundle(&bundle)?, depth, bundle: Some(bundle) })
    }
}

fn torch_device(settings: &Settings) -> Result<tch::Device> {
    let threads = settings.threads.map_or_else(std::thread::available_parallelism, Ok)?;
    tch::set_num_threads(threads.get().try_into()?);
    let device = match settings.device {
        Device::Auto => tch::Device::cuda_if_available(),
        Device::Cpu => tch::Device::Cpu,
        Device::Cuda(index) => {
            let found = tch::Cuda::device_count();
            ensure!(i64::from(index) < found, "cuda:{index} is not usable: libtorch finds {found} GPUs");
            tch::Device::Cuda(index.into())
        }
    };
    tracing::info!("training on {device:?} with {threads} threads");
    Ok(device)
}

/// Of all that decides the weights.
fn fingerprint(recipe: &Recipe, start: &Start, epochs: &[Epoch]) -> Result<[u8; 16]> {
    let settings = serde_json::to_string(&(
        &recipe.encoder,
        start.bundle.as_ref().map(Bundle::id),
        start.depth,
        &recipe.training,
    ))?;
    let dialogues = epochs.iter().flatten().flatten().map(|example| format!("{:?}", example.dialogue)).collect_vec();
    Ok(stable_hash(&dialogues.iter().chain([&settings]).map(String::as_str).collect_vec()))
}

fn pack(mut files: Files, recipe: &Recipe, start: &Start, data: &Data, precision: Precision) -> Bundle {
    files.insert(bundle::TOKENIZER.into(), start.pretrained.tokenizer[..].into());
    let inherited = start.bundle.iter().flat_map(|bundle| &bundle.manifest.training_data);
    let manifest = Manifest {
        format_version: bundle::FORMAT_VERSION,
        name: recipe.name.clone(),
        kind: recipe.kind,
        precision,
        network: serde_json::json!({"encoder": start.pretrained.config, "depth": start.depth}),
        labels: Emotion::SCORED.into(),
        thresholds: Thresholds::default(),
        training_data: inherited.cloned().chain(data.provenance()).unique_by(|source| source.name.clone()).collect(),
        checksums: Default::default(),
    };
    Bundle::new(manifest, files)
}
