//! One training run, from its recipe to its bundle.

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::backend::onnx::Storage;
use super::data::sets::{self, Data, Labelled, Set};
use super::fitting::learner::{Context, Learner, Outcome};
use super::fitting::optimizer::Optimizer;
use super::fitting::steps::{self, Checkpoints};
use super::kinds::{cached, clause, pairwise};
use super::nn::parameters::Parameters;
use super::recipe::Recipe;
use super::start::{NetworkConfig, Start};
use crate::dialogue::{Emotion, stable_hash};
use crate::model::bundle::{self, Bundle, Files, Manifest, Precision, Provenance};
use crate::model::text::tokens::Tokenizer;
use crate::model::{self, Device, Thresholds};

const CALIBRATION_BATCHES: usize = 16;
const CHECKPOINT: &str = "checkpoint.safetensors";

pub struct Settings {
    /// A recipe, or labelled dialogues to fine-tune on.
    pub recipe: PathBuf,
    /// `KEY=VALUE` changes to the recipe.
    pub set: Vec<String>,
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
/// It ends by writing to `report` a fine-tuning's figures before and after, or those that the recipe asks for.
pub fn run(settings: &Settings, report: &mut dyn Write) -> Result<()> {
    let recipe = Recipe::read(&settings.recipe, &settings.set, &settings.data)?;
    let device = torch_device(settings)?;
    // Validation needs ONNX Runtime; better to find it missing now than after an epoch.
    let placement = model::Settings { bundle: None, device: Device::Cpu, threads: settings.threads }.placement()?;
    let start = Start::load(&recipe, settings.model.as_deref())?;
    let context =
        Context { recipe: &recipe, tokenizer: &Tokenizer::new(&start.pretrained.tokenizer)?, device, placement };

    let pretrained = &start.pretrained;
    let slimmed = match start.config {
        NetworkConfig::Cached(cached::Config { encoder_layers, feed_width: Some(width), .. })
            if recipe.network.contains_key("feed_width") =>
        {
            Some(cached::slim(pretrained, encoder_layers, width.get(), &context)?)
        }
        _ => None,
    };
    tch::manual_seed(recipe.training.seed.into());
    let mut parameters = Parameters::new(device, slimmed.as_ref().unwrap_or(&pretrained.weights));
    let run = Run { settings, recipe: &recipe, start: &start };
    match start.config {
        NetworkConfig::Cached(config) => {
            let network = cached::Network::new(&mut parameters, pretrained, config)?;
            run.train(&cached::Cached { network, pretrained, context }, &parameters, report)
        }
        NetworkConfig::Pairwise(config) => {
            let network = pairwise::Network::new(&mut parameters, pretrained, config)?;
            run.train(&pairwise::Pairwise { network, config, context }, &parameters, report)
        }
        NetworkConfig::Clause(config) => {
            let network = clause::Network::new(&mut parameters, pretrained, config)?;
            run.train(&clause::Clause { network, config, context }, &parameters, report)
        }
    }
}

struct Run<'a> {
    settings: &'a Settings,
    recipe: &'a Recipe,
    start: &'a Start,
}

impl Run<'_> {
    fn train(&self, learner: &impl Learner, parameters: &Parameters, report: &mut dyn Write) -> Result<()> {
        let (Self { settings, recipe, start }, out) = (self, &self.settings.out);
        let Data { train, validation, test } = Data::read(recipe)?;
        let (run, provenance) = (self.fingerprint(&train), train.iter().map(Set::provenance).collect_vec());
        let examples = learner.examples(train)?;
        let epochs = sets::epochs(&examples, &recipe.training);
        ensure!(
            !epochs[0].is_empty(),
            "the training data gives this network nothing to learn from; it needs labelled causes"
        );
        fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;

        let mut optimizer = Optimizer::new(parameters, &recipe.training, epochs.iter().map(Vec::len).sum(), run);
        let write_bundle = || {
            let sample = &epochs[0][..epochs[0].len().min(CALIBRATION_BATCHES)];
            let files = match (settings.precision, &start.pretrained.input_scales) {
                (Precision::Fp32, _) => learner.export(Storage::Fp32),
                // With the scales that they came with, frozen int8 weights come out as they went in.
                (Precision::Int8, Some(scales)) => learner.export(Storage::Int8(scales)),
                (Precision::Int8, None) => learner.export(Storage::Int8(&learner.calibrate(sample))),
            };
            let mut bundle = self.pack(files?, &provenance);
            bundle.manifest.thresholds = learner.thresholds(&bundle, &validation)?;
            bundle.save(out).map(|()| bundle)
        };
        let checkpoints = Checkpoints { path: &out.join(CHECKPOINT), every: settings.checkpoint_every };
        steps::fit(learner, recipe.training.seed, &epochs, &mut optimizer, &checkpoints, || write_bundle().map(drop))?;
        let after = write_bundle()?;
        tracing::info!("the bundle is ready in {}", out.display());
        learner.report(
            &Outcome { before: start.bundle.as_ref(), after: &after, validation: &validation, test: &test },
            report,
        )
    }

    /// Of all that decides the weights.
    fn fingerprint(&self, train: &[Set<impl Labelled>]) -> [u8; 16] {
        let mut config = self.start.config;
        if let NetworkConfig::Pairwise(config) = &mut config {
            config.beam = NonZeroUsize::MIN;
        }
        let origin = self.start.bundle.as_ref().map(Bundle::id);
        let models = [&self.recipe.encoder, &self.recipe.teacher, &self.recipe.meanings]
            .map(|path| path.as_ref()?.file_name()?.to_str());
        let settings = json!([models, origin, config, self.recipe.training, self.recipe.vocabulary]).to_string();
        let sets = train.iter().map(|Set { source, items }| {
            format!("{:?}", (source.per_epoch, source.negatives, source.keep_meaning, source.labels_only, items))
        });
        stable_hash(&sets.collect_vec().iter().chain([&settings]).map(String::as_str).collect_vec())
    }

    fn pack(&self, mut files: Files, provenance: &[Provenance]) -> Bundle {
        let Start { pretrained, kind, config, bundle } = self.start;
        files.insert(bundle::TOKENIZER.into(), pretrained.tokenizer[..].into());
        let mut network = json!(config);
        network["encoder"] = json!(pretrained.config);
        let sources = pretrained.training_data.iter().chain(provenance);
        let languages = self.recipe.languages.iter().chain(bundle.iter().flat_map(|it| &it.manifest.languages));
        let manifest = Manifest {
            format_version: bundle::FORMAT_VERSION,
            name: self.recipe.name.clone(),
            kind: *kind,
            precision: self.settings.precision,
            network,
            labels: Emotion::SCORED.into(),
            languages: languages.unique().cloned().collect(),
            thresholds: Thresholds::default(),
            training_data: sources.unique_by(|source| &source.name).cloned().collect(),
            checksums: Default::default(),
        };
        Bundle::new(manifest, files)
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
