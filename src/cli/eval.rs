//! `emocause eval`: scores a model on labelled dialogues.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};

use itertools::Itertools;
use serde_json::json;

use super::options::ModelOptions;
use super::watch::RuleOptions;
use crate::eval::{AlertFigures, Figures};
use crate::{corpus, eval, model};

#[derive(Debug, Args)]
pub struct Options {
    /// Labelled JSON Lines, or RECCON, ECF 2.0, MAIA, DailyDialog, GoEmotions or TweetEval as published; all are pooled
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How the figures are written
    #[arg(long, default_value = "text")]
    format: Format,
    /// Turns in which a cause is sought, the target included
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u16).range(1..=1024))]
    window: u16,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(options: Options) -> Result<()> {
    let dialogues: Vec<_> = options.files.iter().map(|file| corpus::read(file, None)).flatten_ok().try_collect()?;
    let mut model = model::load(&options.model.settings())?;
    let predictions = corpus::predict(&mut *model, &dialogues, options.window.into())?;
    let [figures, baseline] = [predictions, eval::position_rule(&dialogues)].map(|said| Figures {
        alerts: Some(AlertFigures::new(&options.rules.alert_rule, &dialogues, &said)),
        ..eval::score(&dialogues, &said)
    });
    let mut out = io::stdout().lock();
    match options.format {
        Format::Text => eval::write_table(&mut out, [(&model.info().id, &figures), ("position rule", &baseline)])?,
        Format::Json => {
            let mut all = json!(figures);
            all["model"] = json!(model.info().id);
            all["position_rule"] = json!(baseline);
            writeln!(out, "{all}")?;
        }
    }
    Ok(())
}
