//! Groups of options that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::{Args, value_parser};
use jiff::{Span, SpanRelativeTo};

pub use super::formats::{InputOptions, OutputOptions};
use crate::dialogue::Limits;
use crate::event::Mask;
use crate::{analyzer, model};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// A model bundle's folder [default: the built-in model]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Where the model runs: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: model::Device,
    /// Threads for the model [default: every core that the process may use, up to 8]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ModelOptions {
    pub fn settings(&self) -> model::Settings {
        model::Settings { bundle: self.model.clone(), device: self.device, threads: self.threads }
    }
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Analysis")]
pub struct AnalysisOptions {
    /// Turns in which a cause is sought, the target included
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u16).range(1..=1024))]
    window: u16,
    /// A silence longer than this ends a dialogue's context
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration)]
    idle: Duration,
    /// Memory for live dialogues; past it the least recently active are forgotten
    #[arg(long, value_name = "SIZE", default_value = "840MiB", value_parser = size)]
    memory: usize,
    /// Add each turn's text to its event
    #[arg(long)]
    include_text: bool,
    /// Add `pairs` to each event: every candidate in the window, cause or not
    #[arg(long)]
    all_pairs: bool,
    /// Leave card numbers, email addresses and phone numbers readable
    #[arg(long)]
    no_mask: bool,
    /// A secret mixed into the tags that tell masked speakers apart, so that a guess cannot be checked
    #[arg(long, value_name = "SECRET")]
    mask_key: Option<String>,
    #[command(flatten)]
    watch: super::watch::WatchOptions,
}

impl AnalysisOptions {
    pub fn settings(&self) -> analyzer::Settings {
        analyzer::Settings {
            limits: Limits { window: self.window.into(), idle: self.idle, bytes: self.memory },
            include_text: self.include_text,
            all_pairs: self.all_pairs,
            mask: if self.no_mask { Mask::Off } else { Mask::On { key: self.mask_key.clone().unwrap_or_default() } },
            watch: self.watch.settings(),
        }
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    (span.ok().and_then(|span| Duration::try_from(span).ok()))
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a duration above zero, such as 500ms, 90s, 15m, 24h or 7d")
}

pub fn size(text: &str) -> Result<usize, &'static str> {
    // A bare number is more often meant as megabytes than as bytes.
    let size = text.parse::<ByteSize>().ok().filter(|size| size.0 >= 1000);
    size.and_then(|size| size.0.try_into().ok()).ok_or("expected a size of at least 1kB, such as 512MiB or 2GB")
}
