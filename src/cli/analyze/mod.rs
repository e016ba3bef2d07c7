//! `emocause analyze`: conversations from a file or a pipe.

mod pipeline;
mod reading;

use std::io::{self, BufWriter, IsTerminal};
use std::path::PathBuf;

use anstream::AutoStream;
use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::Misuse;
use super::options::{AnalysisOptions, InputOptions, ModelOptions};
use crate::analyzer::{Analyzer, Shard};
use crate::event::Record;
use crate::model;
use crate::report::{Csv, JsonLines, Report, Transcript};
use reading::Reading;

#[derive(Debug, Args)]
pub struct Options {
    /// JSON Lines, a JSON array, CSV, a `Name: text` transcript or an Avro file; - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// How results are written [default: text on a terminal, otherwise json]
    #[arg(long)]
    format: Option<Format>,
    /// The kinds of record to write [default: emotions, and in text alerts too]
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = Record::KINDS)]
    emit: Vec<String>,
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    analysis: AnalysisOptions,
    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

pub fn run(options: Options) -> Result<()> {
    let format = options.format.unwrap_or(if io::stdout().is_terminal() { Format::Text } else { Format::Json });
    let kinds = format.kinds(&options.emit)?;
    let mut settings = options.analysis.settings();
    settings.include_text |= format == Format::Text;
    let reading = Reading::open(options.file, &options.input)?;

    let mut analyzer = Analyzer::new(model::load(&options.model.settings())?, settings.clone());
    analyzer.adopt(pipeline::SHARD, Shard::new(&settings, 1));
    let out = BufWriter::new(io::stdout());
    let report: Box<dyn Report + Send> = match format {
        Format::Text => Box::new(Transcript::new(AutoStream::auto(io::stdout()))),
        Format::Json => Box::new(JsonLines(out)),
        Format::Csv => Box::new(Csv::new(out, settings.include_text, settings.all_pairs)?),
    };
    pipeline::run(reading, analyzer, report, &kinds)
}

impl Format {
    fn kinds(self, asked: &[String]) -> Result<Vec<&str>> {
        let (usual, possible): (&[&str], &[&str]) = match self {
            Self::Text => (&["emotions", "alerts"], &["emotions", "alerts", "summaries"]),
            Self::Json => (&["emotions"], &Record::KINDS),
            Self::Csv => (&["emotions"], &["emotions"]),
        };
        let kinds = if asked.is_empty() { usual.to_vec() } else { asked.iter().map(String::as_str).collect() };
        let misuse = || Misuse(format!("this --format can --emit only {}; use --format json", possible.join(", ")));
        ensure!(kinds.iter().all(|kind| possible.contains(kind)), misuse());
        Ok(kinds)
    }
}
