//! The trainer: a recipe and labelled dialogues in, a bundle out.

mod bert;
mod cached;
mod data;
mod fit;
mod onnx;
mod ops;
mod optimizer;
mod parameters;
mod pretrained;
mod recipe;
mod thresholds;
mod torch;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::dialogue::{Emotion, stable_hash};
use crate::model::bundle::{self, Bundle, Manifest, Precision};
use crate::model::tokens::Tokenizer;
use crate::model::{self, Device, Pairs, Thresholds};
use cached::{Learner, Network};
use data::{Data, Epoch};
use fit::Checkpoints;
use optimizer::Optimizer;
use parameters::Parameters;
use pretrained::Pretrained;
use recipe::Recipe;
use thresholds::Validation;

const CHECKPOINT: &str = "checkpoint.safetensors";

pub struct Settings {
    pub recipe: PathBuf,
    pub data: PathBuf,
    pub out: PathBuf,
    pub precision: Precision,
    pub device: Device,
    pub threads: Option<NonZeroUsize>,
    pub checkpoint_every: Duration,
}

/// Trains, or goes on from the checkpoint in `out`, and writes the bundle there after each epoch.
pub fn run(settings: &Settings) -> Result<()> {
    let recipe = Recipe::read(&settings.recipe, &settings.data)?;
    let device = torch_device(settings)?;
    // Validation needs ONNX Runtime; better to find it missing now than after an epoch.
    model::runtime::start(Device::Cpu)?;
    let pretrained = Pretrained::load(&recipe.encoder)?;
    let tokenizer = Tokenizer::new(&pretrained.tokenizer)?;
    let mut data = Data::read(&recipe, &tokenizer)?;
    fs::create_dir_all(&settings.out).with_context(|| format!("cannot create {}", settings.out.display()))?;

    tch::manual_seed(recipe.training.seed.into());
    let mut parameters = Parameters::new(device);
    let network = Network::new(&mut parameters, &pretrained, recipe.network)?;
    let learner =
        Learner { network: &network, training: &recipe.training, frame: tokenizer.frame, device: parameters.device() };
    for (source, examples) in data.train.iter_mut().filter(|(source, _)| source.keep_meaning) {
        tracing::info!("{}: noting what its causes mean to the untrained encoder", source.name());
        learner.anchor_meanings(examples);
    }

    let epochs = data.epochs(&recipe.training);
    let run = fingerprint(&recipe, &pretrained, &epochs)?;
    let mut optimizer = Optimizer::new(&parameters, &recipe.training, epochs.iter().map(Vec::len).sum(), run);
    let write_bundle = || {
        let mut bundle = export(&recipe, &pretrained, &network, &data, settings.precision)?;
        bundle.manifest.thresholds = validate(&bundle, &recipe, &data, settings.threads)?;
        bundle.save(&settings.out)
    };
    let checkpoints = Checkpoints { path: &settings.out.join(CHECKPOINT), every: settings.checkpoint_every };
    fit::fit(&learner, &epochs, &mut optimizer, &checkpoints, write_bundle)?;
    write_bundle()?;
    tracing::info!("the bundle is ready: emocause analyze --model {}", settings.out.display());
    Ok(())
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
fn fingerprint(recipe: &Recipe, pretrained: &Pretrained, epochs: &[Epoch]) -> Result<[u8; 16]> {
    let settings = serde_json::to_string(&(&pretrained.config, recipe.network, &recipe.training))?;
    let dialogues = epochs.iter().flatten().flatten().map(|example| format!("{:?}", example.dialogue)).collect_vec();
    Ok(stable_hash(&dialogues.iter().chain([&settings]).map(String::as_str).collect_vec()))
}

fn export(
    recipe: &Recipe,
    pretrained: &Pretrained,
    network: &Network,
    data: &Data,
    precision: Precision,
) -> Result<Bundle> {
    let mut files = network.export(precision)?;
    files.insert(bundle::TOKENIZER.into(), pretrained.tokenizer[..].into());
    let manifest = Manifest {
        format_version: bundle::FORMAT_VERSION,
        name: recipe.name.clone(),
        kind: recipe.kind,
        precision,
        network: serde_json::json!({"encoder": pretrained.config, "depth": recipe.network}),
        labels: Emotion::SCORED.into(),
        thresholds: Thresholds::default(),
        training_data: data.provenance(),
        checksums: Default::default(),
    };
    Ok(Bundle::new(manifest, files))
}

/// Runs the bundle as users will, picks its thresholds, and logs the figures that they give.
fn validate(bundle: &Bundle, recipe: &Recipe, data: &Data, threads: Option<NonZeroUsize>) -> Result<Thresholds> {
    let mut model = model::load_bundle(bundle, Device::Cpu, threads)?;
    let sets = data.validation.iter().map(|(_, dialogues)| {
        let windows =
            dialogues.iter().flat_map(|dialogue| dialogue.windows(recipe.training.window.get())).collect_vec();
        Ok(Validation { dialogues, predictions: model.predict(&windows, Pairs::All)? })
    });
    let sets = sets.collect::<Result<Vec<_>>>()?;
    let thresholds = thresholds::pick(&sets);
    tracing::info!("{thresholds:?}");
    for (set, (source, _)) in sets.iter().zip(&data.validation) {
        let figures = set.figures(&thresholds);
        let causes = figures.causes.map(|causes| {
            format!(
                ", pair F1 {:.1}, far cause F1 {:.1}, span F1 {:.1}, entailment macro F1 {:.1}",
                causes.pair_f1, causes.far_cause_f1, causes.span_f1, causes.fold1_entail_macro_f1
            )
        });
        tracing::info!(
            "{}: emotion macro F1 {:.1}, upset F1 {:.1}{}",
            source.name(),
            figures.emotions.emotion_macro_f1,
            figures.emotions.upset_f1,
            causes.unwrap_or_default()
        );
    }
    Ok(thresholds)
}
