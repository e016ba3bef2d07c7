//! A recipe: the network, the schedule and the data of one training run.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::cached::Depth;
use crate::model::bundle::Kind;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    #[serde(default)]
    pub kind: Kind,
    /// A model's name on Hugging Face, or a folder. With none, a bundle is fine-tuned.
    pub encoder: Option<PathBuf>,
    pub network: Option<Depth>,
    #[serde(default)]
    pub training: Training,
    pub train: Vec<Source>,
    /// Chooses the thresholds, and is scored after each epoch.
    #[serde(default)]
    pub validation: Vec<Source>,
    /// Kept out of training. A fine-tuning is scored on it, before and after.
    #[serde(default)]
    pub test: Vec<Source>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    pub seed: u32,
    pub epochs: NonZeroUsize,
    pub batch_turns: NonZeroUsize,
    pub window: NonZeroUsize,
    pub encoder_rate: f64,
    pub head_rate: f64,
    pub dropout: f64,
}

impl Default for Training {
    fn default() -> Self {
        let [epochs, batch_turns, window] = [3, 48, 32].map(|n| NonZeroUsize::MIN.saturating_add(n - 1));
        Self { seed: 1, epochs, batch_turns, window, encoder_rate: 1e-4, head_rate: 1e-3, dropout: 0.1 }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub path: PathBuf,
    /// Labels that are kept apart from the text.
    pub labels: Option<PathBuf>,
    /// For the manifest, like `licence`; the file's name by default.
    pub name: Option<String>,
    pub licence: Option<String>,
    /// How many dialogues each epoch draws; all by default.
    pub per_epoch: Option<NonZeroUsize>,
    /// Whether the causes in this source are of the kind that `emocause reasons` will group.
    #[serde(default)]
    pub keep_meaning: bool,
}

impl Source {
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.path.file_name().unwrap_or_default().display().to_string())
    }
}

impl Recipe {
    /// The recipe that a file of labelled dialogues stands for.
    fn fine_tuning(labelled: &Path) -> Self {
        Self {
            name: "fine-tuned".into(),
            kind: Kind::Cached,
            encoder: None,
            network: None,
            training: Training { encoder_rate: 3e-4, head_rate: 3e-4, ..Training::default() },
            train: vec![Source { path: labelled.into(), keep_meaning: true, ..Source::default() }],
            validation: Vec::new(),
            test: Vec::new(),
        }
    }

    /// Paths that start with `./` or `../` lie beside the recipe; other relative ones lie in `data`.
    pub fn read(path: &Path, data: &Path) -> Result<Self> {
        if path.extension().is_none_or(|extension| extension != "toml") {
            return Ok(Self::fine_tuning(path));
        }
        let parse = || {
            let recipe: Self = toml::from_str(&fs::read_to_string(path)?)?;
            ensure!(!recipe.train.is_empty(), "it needs a [[train]] source");
            ensure!(
                recipe.encoder.is_some() || recipe.network.is_none(),
                "[network] needs an encoder; a fine-tuned bundle keeps its own"
            );
            ensure!((0.0..1.0).contains(&recipe.training.dropout), "dropout must be at least 0 and below 1");
            Ok(recipe)
        };
        let mut recipe = parse().with_context(|| format!("cannot use the recipe {}", path.display()))?;
        let placed = |file: &Path, otherwise: &Path| match file.components().next() {
            Some(Component::CurDir | Component::ParentDir) => path.with_file_name(file),
            _ => otherwise.join(file),
        };
        recipe.encoder = recipe.encoder.map(|encoder| placed(&encoder, Path::new("")));
        for source in recipe.train.iter_mut().chain(&mut recipe.validation).chain(&mut recipe.test) {
            source.path = placed(&source.path, data);
            source.labels = source.labels.as_deref().map(|labels| placed(labels, data));
        }
        Ok(recipe)
    }
}
