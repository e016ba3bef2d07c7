//! `emocause serve`: turns in from Kafka, events out.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::args::{
    AnalysisOptions, InputOptions, KafkaOptions, ModelOptions, OutputOptions, TopicOptions, duration, size,
};
use crate::cli::signals::Signals;
use crate::model::{self, DiskCache};
use crate::observe::{self, Monitor};
use crate::state::StateDir;
use crate::stream::{self, Cluster, Guarantee, Parts, ServeConfig, Start};

#[derive(Debug, Args)]
pub struct Options {
    #[command(flatten)]
    kafka: KafkaOptions,
    #[command(flatten)]
    pub topics: TopicOptions,
    #[command(flatten)]
    service: ServiceOptions,
    #[command(flatten)]
    pub input: InputOptions,
    #[command(flatten)]
    pub output: OutputOptions,
    #[command(flatten)]
    pub analysis: AnalysisOptions,
    #[command(flatten)]
    pub model: ModelOptions,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Service")]
struct ServiceOptions {
    /// Where a new group starts: earliest, latest, or a time
    #[arg(long, value_name = "WHERE", default_value = "earliest")]
    from: Start,
    /// What a consumer of the events may see after a fault
    #[arg(long, default_value = "exactly-once")]
    guarantee: Guarantee,
    /// Where /metrics, /healthz, /readyz and /info are served
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9464")]
    http: String,
    /// How long the loop or a restore may stand still while the brokers answer
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration)]
    stall_timeout: Duration,
    /// Room in --state-dir for encoded turns, so that a cause in an earlier turn need not be encoded again
    #[arg(long, value_name = "SIZE", default_value = "2GiB", value_parser = size)]
    disk_cache: usize,
    /// Stop once a topic has given this many dead letters and never a turn; 0 for never
    #[arg(long, value_name = "N", default_value_t = 100)]
    max_unreadable: u64,
    /// Go on from the group's offsets where they disagree with the stored state
    #[arg(long)]
    accept_offsets: bool,
    /// Go on where input was deleted before it was read
    #[arg(long)]
    skip_lost_input: bool,
}

impl Options {
    pub fn settings(&self) -> Result<ServeConfig> {
        let ServiceOptions { from, guarantee, stall_timeout, max_unreadable, accept_offsets, skip_lost_input, .. } =
            self.service;
        Ok(ServeConfig {
            connection: self.kafka.connection()?,
            topics: self.topics.topics(&self.kafka)?,
            group: self.kafka.group().to_owned(),
            from,
            guarantee,
            accept_offsets,
            skip_lost_input,
            max_unreadable,
            stall_timeout,
        })
    }
}

pub fn run(options: Options) -> Result<()> {
    // State is restored on some threads and replaced on another. With an arena for each, what the
    // one frees would be of no use to the other, and resident memory could reach twice the budget.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a parameter of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    let settings = options.settings()?;
    let (decoder, encoder) = (options.input.decoder()?, options.output.encoder(&options.input)?);

    let signals = Signals::catch()?;

    let root = options.analysis.state_dir();
    let unusable = || format!("cannot keep state in {}; choose another folder with --state-dir", root.display());
    let state_dir = StateDir::open(root, settings.topics.state()).with_context(unusable)?;
    let disk_cache = DiskCache::open(state_dir.folder(), options.service.disk_cache as u64).with_context(unusable)?;
    // Each partition has a file and a journal open, and the usual limit is 1,024 files.
    rlimit::increase_nofile_limit(u64::MAX)?;

    let monitor = Monitor::new(settings.stall_timeout)?;
    let server = observe::listen(&options.service.http, monitor.clone())?;
    let cluster = Cluster::reach(&settings.connection, &settings.group, settings.topics.owner())?;
    let mut model = model::load(&options.model.settings())?;
    model.cache_on(disk_cache);
    monitor.model_loaded(model.info());
    let layout = cluster.provision(&settings.topics, options.topics.partitions.into())?;
    tracing::info!("serving with model {}; metrics and health at http://{}", model.info().id, server.address());

    signals.started();
    let analysis = options.analysis.settings();
    let parts = Parts {
        layout,
        cluster: Some(cluster),
        state_dir: Some(state_dir),
        decoder,
        encoder,
        model,
        analysis,
        monitor,
    };
    stream::serve(settings, parts, signals.stop)?;
    tracing::info!("stopped");
    Ok(())
}
