//! `emocause analyze`: conversations from a file or a pipe.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use jiff::Timestamp;

use super::options::{AnalysisOptions, InputOptions, ModelOptions};
use crate::analyzer::{Analyzer, Batch, Shard};
use crate::codec::Input;
use crate::event::Record;
use crate::model;

#[derive(Debug, Args)]
pub struct Options {
    /// The conversations, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// How results are written
    #[arg(long, default_value = "json")]
    format: Format,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    analysis: AnalysisOptions,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Json,
}

pub fn run(options: Options) -> Result<()> {
    let mut decoder = options.input.decoder()?;
    let input: Box<dyn BufRead> = match options.file.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(BufReader::new(
            File::open(&options.file).with_context(|| format!("cannot open {}", options.file.display()))?,
        )),
    };
    let settings = options.analysis.settings();
    let mut analyzer = Analyzer::new(model::load(&options.model.settings())?, settings.clone());
    analyzer.adopt(0, Shard::new(&settings, 1));
    let mut bad = 0;
    for (line, number) in input.split(b'\n').zip(1..) {
        let origin = format!("line {number}");
        let mut batch = Batch::default();
        match decoder.decode(Input { value: &line?, origin: &origin, ..Input::default() }) {
            Ok(changes) => changes.into_iter().for_each(|change| batch.push(0, change)),
            Err(error) => {
                bad += 1;
                tracing::warn!("{origin}: {error}");
            }
        }
        for record in analyzer.analyze(batch, Timestamp::now())?.records {
            if let Record::Emotion(event) = record {
                writeln!(io::stdout(), "{}", serde_json::to_string(&event)?)?;
            }
        }
        drop(analyzer.changelog());
    }
    ensure!(bad == 0, "{bad} records could not be read");
    Ok(())
}
