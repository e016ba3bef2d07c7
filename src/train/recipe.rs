//! A recipe: the network, the schedule and the data of one training run.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::bundle::Kind;
use crate::model::text::language::Languages;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub name: String,
    /// `cached`, or that of the bundle that is fine-tuned, by default.
    pub kind: Option<Kind>,
    /// A model's name on Hugging Face, a folder, a bundle, or a file of word vectors. With none, a bundle is fine-tuned.
    pub encoder: Option<PathBuf>,
    /// A bundle whose predictions a `cached` network learns, besides the labels.
    pub teacher: Option<PathBuf>,
    /// An encoder whose sense of meaning a `cached` network learns, in place of its own.
    pub meanings: Option<PathBuf>,
    /// The ISO 639-3 codes of the languages that the model reads; those of the bundle that is fine-tuned, or English.
    #[serde(default)]
    pub languages: Vec<String>,
    pub vocabulary: Option<Vocabulary>,
    /// Its keys depend on the kind.
    #[serde(default)]
    pub network: toml::Table,
    /// Takes the place of `{split}` in the paths of sources.
    pub split: Option<u32>,
    #[serde(default)]
    pub scoring: Scoring,
    #[serde(default)]
    pub training: Training,
    pub train: Vec<Source>,
    /// Chooses the thresholds, and is scored after each epoch.
    #[serde(default)]
    pub validation: Vec<Source>,
    /// How many points of upset F1 on the validation data may be given up so that fewer upset turns are missed.
    pub upset_slack: Option<f64>,
    /// Kept out of training. A fine-tuning is scored on it, before and after.
    #[serde(default)]
    pub test: Vec<Source>,
}

/// Which of a multilingual encoder's pieces to keep.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    pub size: usize,
    /// Plain text in the languages. The pieces that it uses most are kept.
    #[serde(skip_serializing)]
    pub text: PathBuf,
}

/// The papers' figures that are printed for the test sources.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scoring {
    /// RECCON's folds, for the `pairwise` kind.
    pub folds: Vec<u8>,
    /// The span's threshold is the lowest that reaches this F1 neg on the validation data.
    pub span_f1_neg: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    pub seed: u32,
    pub epochs: NonZeroUsize,
    /// In turns, pairs or documents, by the kind.
    pub batch: NonZeroUsize,
    pub window: NonZeroUsize,
    pub encoder_rate: f64,
    pub head_rate: f64,
    pub weight_decay: f64,
    pub dropout: f64,
}

impl Default for Training {
    fn default() -> Self {
        let [epochs, batch, window] = [3, 48, 32].map(|n| NonZeroUsize::MIN.saturating_add(n - 1));
        Self { seed: 1, epochs, batch, window, encoder_rate: 1e-4, head_rate: 1e-3, weight_decay: 0.01, dropout: 0.1 }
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
    /// Leaves out the dialogues in which fewer turns show an emotion.
    #[serde(default)]
    pub emotional_turns: usize,
    /// How many non-causes RECCON's folds 2 and 3 draw for each target.
    pub negatives: Option<usize>,
    /// Keeps the teacher out of it, as for cases that the teacher gets wrong too.
    #[serde(default)]
    pub labels_only: bool,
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
    /// The recipe that a file of labelled dialogues stands for, but for its source.
    const FINE_TUNING: &str = "name = 'fine-tuned'\ntraining = { encoder_rate = 3e-4, head_rate = 3e-4 }\ntrain = []";

    /// Paths that start with `./` or `../` lie beside the recipe; other relative ones lie in `data`.
    pub fn read(path: &Path, changes: &[String], data: &Path) -> Result<Self> {
        if path.extension().is_none_or(|extension| extension != "toml") {
            let train = vec![Source { path: path.into(), keep_meaning: true, ..Source::default() }];
            return Ok(Self { train, ..Self::parse(Self::FINE_TUNING, changes)? });
        }
        let parse = || {
            let recipe = Self::parse(&fs::read_to_string(path)?, changes)?;
            ensure!(!recipe.train.is_empty(), "it needs a [[train]] source");
            Ok(recipe)
        };
        let mut recipe = parse().with_context(|| format!("cannot use the recipe {}", path.display()))?;
        let placed = |file: &Path, otherwise: &Path| match file.components().next() {
            Some(Component::CurDir | Component::ParentDir) => path.with_file_name(file),
            _ => otherwise.join(file),
        };
        for model in [&mut recipe.encoder, &mut recipe.teacher, &mut recipe.meanings].into_iter().flatten() {
            *model = placed(model, Path::new(""));
        }
        if let Some(vocabulary) = &mut recipe.vocabulary {
            vocabulary.text = placed(&vocabulary.text, data);
        }
        for source in recipe.train.iter_mut().chain(&mut recipe.validation).chain(&mut recipe.test) {
            if let Some(split) = recipe.split {
                source.path = source.path.to_string_lossy().replace("{split}", &split.to_string()).into();
            }
            source.path = placed(&source.path, data);
            source.labels = source.labels.as_deref().map(|labels| placed(labels, data));
        }
        Ok(recipe)
    }

    fn parse(text: &str, changes: &[String]) -> Result<Self> {
        let mut table: toml::Table = text.parse()?;
        for change in changes {
            let (key, value) = change.split_once('=').with_context(|| format!("--set {change} is not KEY=VALUE"))?;
            let (section, key) = match key.split_once('.') {
                Some((section, key)) => {
                    (table.entry(section).or_insert_with(|| toml::Table::new().into()).as_table_mut(), key)
                }
                None => (Some(&mut table), key),
            };
            let section = section.with_context(|| format!("--set {change} names no table"))?;
            section.insert(key.into(), value.parse().unwrap_or_else(|_| value.into()));
        }
        let recipe = Self::deserialize(table)?;
        ensure!(
            recipe.encoder.is_some() || recipe.vocabulary.is_none(),
            "[vocabulary] needs an encoder; a fine-tuned bundle keeps its own"
        );
        Languages::new(&recipe.languages)?;
        ensure!((0.0..1.0).contains(&recipe.training.dropout), "dropout must be at least 0 and below 1");
        ensure!(
            recipe.scoring.folds.iter().all(|fold| (1..=3).contains(fold)),
            "scoring.folds must be among 1, 2 and 3"
        );
        Ok(recipe)
    }
}
